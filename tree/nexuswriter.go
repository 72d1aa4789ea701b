package tree

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
)

// NexusWriter streams trees on one set of taxa, such as the samples of a Markov
// chain, in the layout that TreeAnnotator, FigTree, ape and DendroPy all read.
// See [FragileNames] for the names that some of them mangle.
type NexusWriter struct {
	w       io.Writer
	taxa    []string
	index   map[string]int // of each name in taxa
	seen    []bool
	buf     []byte
	written int
	err     error // a failed write, or errClosed
}

var errClosed = errors.New("tree: the NEXUS writer is closed")

// NewNexusWriter writes the header for the given tip names. Call
// [NexusWriter.Close] even after a canceled run: without the closing line ape
// refuses the file and FigTree loses its last tree.
func NewNexusWriter(w io.Writer, taxa []string) (*NexusWriter, error) {
	nw, err := newNexusWriter(w, taxa)
	if err != nil {
		return nil, err
	}
	if err := nw.emit(nw.header()); err != nil {
		return nil, err
	}
	return nw, nil
}

// Truncater is a file that can be cut short, such as an [os.File] opened for
// reading and writing.
type Truncater interface {
	io.ReadWriteSeeker
	Truncate(size int64) error
}

// ResumeNexusWriter continues a file that a [NexusWriter] began with the same
// taxa. It keeps the first keep trees and removes what follows them: later
// trees, a tree that a kill has cut, or the closing line. If the file has other
// taxa or too few trees, it is left as it was.
func ResumeNexusWriter(f Truncater, taxa []string, keep int) (*NexusWriter, error) {
	nw, err := newNexusWriter(f, taxa)
	if err != nil {
		return nil, err
	}
	header := nw.header()
	size, err := keptSize(f, header, keep)
	if err == nil {
		err = f.Truncate(size)
	}
	if err == nil {
		_, err = f.Seek(size, io.SeekStart)
	}
	if err == nil && size == 0 {
		_, err = f.Write(header)
	}
	if err != nil {
		return nil, fmt.Errorf("tree: cannot resume: %w", err)
	}
	nw.written = keep
	return nw, nil
}

// keptSize measures the header and the first keep trees of f. It is 0 if no tree
// is wanted and the header itself was cut.
func keptSize(f io.ReadSeeker, header []byte, keep int) (int64, error) {
	if keep < 0 {
		return 0, fmt.Errorf("cannot keep %d trees", keep)
	}
	if _, err := f.Seek(0, io.SeekStart); err != nil {
		return 0, err
	}
	r := bufio.NewReader(f)
	found, err := io.ReadAll(io.LimitReader(r, int64(len(header))))
	switch {
	case err != nil:
		return 0, err
	case !bytes.HasPrefix(header, found):
		return 0, errors.New("the file was not begun with these taxa")
	case len(found) < len(header) && keep == 0:
		return 0, nil
	}
	size := int64(len(header))
	for n := range keep {
		line, err := r.ReadBytes('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		}
		if !bytes.HasPrefix(line, []byte("tree ")) || !bytes.HasSuffix(line, []byte(";\n")) {
			return 0, fmt.Errorf("the file has %d whole trees, not the %d to keep", n, keep)
		}
		size += int64(len(line))
	}
	return size, nil
}

func newNexusWriter(w io.Writer, taxa []string) (*NexusWriter, error) {
	if len(taxa) == 0 {
		return nil, errors.New("tree: no taxa to write")
	}
	for i, name := range taxa {
		if name == "" {
			return nil, fmt.Errorf("tree: taxon %d has no name", i+1)
		}
		if err := checkOneLine(name); err != nil {
			return nil, err
		}
	}
	index, err := indexNames(taxa, "taxa")
	if err != nil {
		return nil, err
	}
	return &NexusWriter{w: w, taxa: slices.Clone(taxa), index: index, seen: make([]bool, len(taxa))}, nil
}

func (w *NexusWriter) header() []byte {
	buf := fmt.Appendf(nil, "#NEXUS\nBegin taxa;\n\tDimensions ntax=%d;\n\tTaxlabels\n", len(w.taxa))
	for _, name := range w.taxa {
		buf = append(appendName(append(buf, "\t\t"...), name, ""), '\n')
	}
	buf = append(buf, "\t\t;\nEnd;\nBegin trees;\n\tTranslate\n"...)
	for i, name := range w.taxa {
		// ape needs the keys to run from 1, one on each line.
		buf = appendName(fmt.Appendf(buf, "\t\t%d ", i+1), name, "")
		if i+1 < len(w.taxa) {
			buf = append(buf, ',')
		}
		buf = append(buf, '\n')
	}
	return append(buf, ";\n"...)
}

// Write adds t, whose tips must be the writer's taxa, as one line in one call to
// the underlying writer. A tree without a Name is called tree_1, tree_2 and so
// on; BEAST's tools expect STATE_0, STATE_100, ... for samples.
func (w *NexusWriter) Write(t *Tree) error {
	if err := t.checkWritable(); err != nil {
		return err
	}
	if err := checkOneLine(t.Name); err != nil {
		return err
	}
	name := t.Name
	if name == "" {
		name = "tree_" + strconv.Itoa(w.written+1)
	}
	clear(w.seen)
	var bad error
	buf := appendName(append(w.buf[:0], "tree "...), name, reservedFirst)
	buf = t.appendRooting(append(buf, " = "...))
	buf = t.appendNewick(buf, func(buf []byte, v int) []byte {
		label := t.Nodes[v].Label
		i, ok := w.index[label]
		if bad == nil && !ok {
			bad = fmt.Errorf("tree: tip %q of %s is not among the file's taxa", label, name)
		} else if bad == nil && w.seen[i] {
			bad = fmt.Errorf("tree: %s has two tips named %q", name, label)
		}
		w.seen[i] = true
		return strconv.AppendInt(buf, int64(i+1), 10)
	})
	if bad != nil {
		return bad
	}
	if i := slices.Index(w.seen, false); i >= 0 {
		return fmt.Errorf("tree: %s lacks the file's taxon %q", name, w.taxa[i])
	}
	buf = append(buf, '\n')
	w.buf = buf
	w.written++
	return w.emit(buf)
}

// Close writes the closing line, once. It does not close the underlying writer.
func (w *NexusWriter) Close() error {
	if errors.Is(w.err, errClosed) {
		return nil
	}
	if err := w.emit([]byte("End;\n")); err != nil {
		return err
	}
	w.err = errClosed
	return nil
}

func (w *NexusWriter) emit(text []byte) error {
	if w.err == nil {
		if _, err := w.w.Write(text); err != nil {
			w.err = fmt.Errorf("tree: %w", err)
		}
	}
	return w.err
}

// WriteNexus writes a whole NEXUS file of trees that have the same tips.
func WriteNexus(w io.Writer, trees ...*Tree) error {
	if len(trees) == 0 {
		return errors.New("tree: no trees to write")
	}
	if err := trees[0].Validate(); err != nil {
		return err
	}
	nw, err := NewNexusWriter(w, trees[0].TipNames())
	if err != nil {
		return err
	}
	for _, t := range trees {
		if err := nw.Write(t); err != nil {
			return err
		}
	}
	return nw.Close()
}
