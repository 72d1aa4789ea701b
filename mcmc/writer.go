package mcmc

import (
	"fmt"
	"io"
	"strconv"

	"github.com/ramus-phylo/ramus/coalescent"
	"github.com/ramus-phylo/ramus/tree"
)

// A Writer streams draws to the two files that BEAST's tools read: a log for
// Tracer and LogAnalyser, and NEXUS trees for TreeAnnotator, FigTree and ape. The
// log has the columns Sample, Tree.height, Tree.treeLength, bPopSizes.j and
// bGroupSizes.j, with j = 1 the most recent. Each row or tree is one write.
type Writer struct {
	log        io.Writer
	trees      *tree.NexusWriter
	names      []string
	scale      coalescent.Scale
	groupSizes []byte // the end of every row
	row        []byte
}

// NewWriter writes the headers for a run on the named tips with the options opt.
// If the run resumes, it leaves them out: log and trees must then go on from
// where they stood at the checkpoint.
func NewWriter(log, trees io.Writer, names []string, opt Options, scale coalescent.Scale) (*Writer, error) {
	groups, err := opt.Skyline(len(names))
	if err != nil {
		return nil, err
	}
	w := &Writer{log: log, names: names, scale: scale}
	header := []byte("Sample\tTree.height\tTree.treeLength")
	for _, column := range []string{"bPopSizes", "bGroupSizes"} {
		for g := range groups.NumGroups() {
			header = fmt.Appendf(header, "\t%s.%d", column, g+1)
		}
	}
	for g := range groups.NumGroups() {
		lo, hi := groups.Group(g)
		w.groupSizes = fmt.Appendf(w.groupSizes, "\t%d", hi-lo)
	}
	w.groupSizes = append(w.groupSizes, '\n')

	treeFile := &struct{ io.Writer }{trees}
	if opt.Resume != nil {
		log, treeFile.Writer = io.Discard, io.Discard
	}
	if w.trees, err = tree.NewNexusWriter(treeFile, names); err != nil {
		return nil, err
	}
	treeFile.Writer = trees
	if _, err := log.Write(append(header, '\n')); err != nil {
		return nil, err
	}
	return w, nil
}

// Write adds a draw to both files. It suits [Options.Draw].
func (w *Writer) Write(d Draw) error {
	if d.Genealogy.NumTips() != len(w.names) {
		return fmt.Errorf("mcmc: %d names for %d tips", len(w.names), d.Genealogy.NumTips())
	}
	number := strconv.Itoa(d.Sample)
	w.row = append(w.row[:0], number...)
	w.appendValues(w.scale.Years, d.Genealogy.Height(), d.Genealogy.Length())
	w.appendValues(w.scale.Individuals, d.Sizes...)
	w.row = append(w.row, w.groupSizes...)
	if _, err := w.log.Write(w.row); err != nil {
		return err
	}
	t := d.Genealogy.Tree(w.names, w.scale.Years)
	t.Name = "STATE_" + number
	return w.trees.Write(t)
}

func (w *Writer) appendValues(unit float64, values ...float64) {
	for _, x := range values {
		w.row = strconv.AppendFloat(append(w.row, '\t'), unit*x, 'g', -1, 64)
	}
}

// Close ends the file of trees, as it must also after a cancelled run. It closes
// neither of the underlying writers.
func (w *Writer) Close() error { return w.trees.Close() }
