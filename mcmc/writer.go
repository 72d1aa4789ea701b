package mcmc

import (
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/ramus-phylo/ramus/coalescent"
	"github.com/ramus-phylo/ramus/tree"
)

// A Writer streams draws to the two files that BEAST's tools read: a log for
// Tracer and LogAnalyser, and NEXUS trees for TreeAnnotator, FigTree and ape. Each
// row or tree is one write. The log has Sample, Tree.height and Tree.treeLength,
// with a [Clock] also clock.rate and Tree.rootDate, and then, the most recent first:
//
//	Skyline            bPopSizes.j, bGroupSizes.j
//	Skygrid            skygrid.precision, skygrid.logPopSizeJ, skygrid.cutOff
//	ExponentialGrowth  exponential.popSize, exponential.growthRate
//	any other          popSize.j, and the other parameters by name
type Writer struct {
	log     io.Writer
	trees   *tree.NexusWriter
	names   []string
	scale   coalescent.Scale
	columns []column
	row     []byte
}

type column struct {
	name  string
	value quantity
}

// NewWriter writes the headers for a run on the named tips with the options opt.
// If the run resumes, it leaves them out: log and trees must then go on from
// where they stood at the checkpoint.
func NewWriter(log, trees io.Writer, names []string, opt Options, scale coalescent.Scale) (*Writer, error) {
	m, err := opt.model(len(names))
	if err != nil {
		return nil, err
	}
	w := &Writer{log: log, names: names, scale: scale}
	w.add("Tree.height", func(d *Draw) float64 { return scale.Years * d.Genealogy.Height() })
	w.add("Tree.treeLength", func(d *Draw) float64 { return scale.Years * d.Genealogy.Length() })
	if opt.Clock != nil {
		present := opt.Clock.Present()
		w.add("clock.rate", func(d *Draw) float64 { return d.Rate })
		w.add("Tree.rootDate", func(d *Draw) float64 { return present - d.Genealogy.RootTime() })
	}
	w.addSizes(m)
	header := []byte("Sample")
	for _, c := range w.columns {
		header = append(append(header, '\t'), c.name...)
	}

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

func (w *Writer) add(name string, value quantity) { w.columns = append(w.columns, column{name, value}) }

func (w *Writer) addSizes(m model) {
	size := func(i int) quantity { return func(d *Draw) float64 { return w.scale.Individuals * d.Sizes[i] } }
	switch prior := m.prior.(type) {
	case *coalescent.Skyline:
		for g := range m.numSizes {
			w.add(fmt.Sprint("bPopSizes.", g+1), size(g))
		}
		for g := range m.numSizes {
			lo, hi := prior.Group(g)
			w.add(fmt.Sprint("bGroupSizes.", g+1), func(*Draw) float64 { return float64(hi - lo) })
		}
	case *coalescent.Skygrid:
		w.add("skygrid.precision", func(d *Draw) float64 {
			if prior.Precision > 0 {
				return prior.Precision
			}
			return math.Exp(d.Others[0])
		})
		for i := range m.numSizes {
			w.add(fmt.Sprint("skygrid.logPopSize", i+1), size(i).log())
		}
		w.add("skygrid.cutOff", func(*Draw) float64 { return w.scale.Years * prior.Points[len(prior.Points)-1] })
	case coalescent.ExponentialGrowth:
		w.add("exponential.popSize", size(0))
		w.add("exponential.growthRate", func(d *Draw) float64 { return d.History(prior).Epochs[0].Growth / w.scale.Years })
	default:
		for i := range m.numSizes {
			w.add(fmt.Sprint("popSize.", i+1), size(i))
		}
		for i, name := range m.others {
			w.add(strings.Join(strings.Fields(name), "_"), other(i))
		}
	}
}

// Write adds a draw to both files. It suits [Options.Draw].
func (w *Writer) Write(d Draw) error {
	if d.Genealogy.NumTips() != len(w.names) {
		return fmt.Errorf("mcmc: %d names for %d tips", len(w.names), d.Genealogy.NumTips())
	}
	number := strconv.Itoa(d.Sample)
	w.row = append(w.row[:0], number...)
	for _, c := range w.columns {
		w.row = strconv.AppendFloat(append(w.row, '\t'), c.value(&d), 'g', -1, 64)
	}
	w.row = append(w.row, '\n')
	if _, err := w.log.Write(w.row); err != nil {
		return err
	}
	t := d.Genealogy.Tree(w.names, w.scale.Years)
	t.Name = "STATE_" + number
	return w.trees.Write(t)
}

// Close ends the file of trees, as it must also after a canceled run. It closes
// neither of the underlying writers.
func (w *Writer) Close() error { return w.trees.Close() }
