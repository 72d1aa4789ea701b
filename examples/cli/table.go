package cli

import (
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
)

// A Table is a result file of tab-separated values, for R, pandas and
// spreadsheets.
type Table struct {
	run     *Run
	name    string
	w       io.Writer
	columns int
	line    []byte
}

// Table makes the result file name, with the given header.
func (r *Run) Table(name string, header ...string) *Table {
	t := &Table{run: r, name: name, w: r.Create(name), columns: len(header)}
	t.header(header)
	return t
}

// LogTable is like Table, for a table that grows as a [Log] does.
func (r *Run) LogTable(name string, header ...string) *Table {
	l := r.Log(name)
	t := &Table{run: r, name: name, w: l, columns: len(header)}
	if l.Empty() {
		t.header(header)
	}
	return t
}

func (t *Table) header(names []string) {
	cells := make([]any, len(names))
	for i, name := range names {
		cells[i] = name
	}
	t.Row(cells...)
}

// Row adds a row, which must fill the header's columns. A []float64 fills
// several. Floats are written in the shortest form that reads back exactly, and
// nil and NaN as NA. Text is quoted where needed, and gets a leading apostrophe
// if a spreadsheet would take it for a formula.
func (t *Table) Row(cells ...any) {
	line, n := t.line[:0], 0
	for _, cell := range cells {
		if list, ok := cell.([]float64); ok {
			for _, x := range list {
				line = append(appendFloat(line, x), '\t')
			}
			n += len(list)
		} else {
			line = append(appendCell(line, cell), '\t')
			n++
		}
	}
	t.line = line
	if n != t.columns || n == 0 {
		t.run.mu.Lock()
		defer t.run.mu.Unlock()
		_ = t.run.fail(t.name, fmt.Errorf("a row has %d cells for %d columns", n, t.columns))
		return
	}
	line[len(line)-1] = '\n'
	_, _ = t.w.Write(line) // both kinds of writer fail the run themselves
}

func appendCell(line []byte, cell any) []byte {
	switch v := cell.(type) {
	case nil:
		return append(line, "NA"...)
	case float64:
		return appendFloat(line, v)
	case float32:
		if math.IsNaN(float64(v)) {
			return append(line, "NA"...)
		}
		return fmt.Append(line, v)
	case int:
		return strconv.AppendInt(line, int64(v), 10)
	case int8, int16, int32, int64:
		return fmt.Append(line, v)
	}
	text := fmt.Sprint(cell)
	if strings.IndexAny(text, "=+-@") == 0 {
		text = "'" + text
	}
	if strings.ContainsAny(text, "\t\r\n\"") {
		text = `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
	}
	return append(line, text...)
}

func appendFloat(line []byte, x float64) []byte {
	switch {
	case math.IsNaN(x):
		return append(line, "NA"...)
	case math.IsInf(x, 1):
		return append(line, "Inf"...)
	}
	return strconv.AppendFloat(line, x, 'g', -1, 64)
}
