package seq

import (
	"fmt"
	"iter"
	"slices"
)

func isLower(c byte) bool { return 'a' <= c && c <= 'z' }
func isUpper(c byte) bool { return 'A' <= c && c <= 'Z' }

// insertWidths turns the rows of an A2M or A3M file into an alignment.
type insertWidths struct {
	rows, matches int
	before        map[int]int // the longest insert before each match column that has one
}

// insertRuns yields each run of lower case and dots with the number of match
// columns before it, and ends with the run after the last one, even if empty.
func insertRuns(letters string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		matches, start := 0, 0
		for i := range len(letters) {
			if c := letters[i]; isLower(c) || c == '.' {
				continue
			}
			if i > start && !yield(matches, letters[start:i]) {
				return
			}
			matches, start = matches+1, i+1
		}
		yield(matches, letters[start:])
	}
}

// maxInsertSites is far above the length of any profile, and bounds the map.
const maxInsertSites = 1 << 20

func (w *insertWidths) add(letters string) error {
	if w.before == nil {
		w.before = map[int]int{}
	}
	matches := 0
	for column, run := range insertRuns(letters) {
		if matches = column; len(run) > w.before[column] {
			w.before[column] = len(run)
		}
		if len(w.before) > maxInsertSites {
			return fmt.Errorf("%w: inserts at more than %d places", ErrTooLarge, maxInsertSites)
		}
	}
	if w.rows > 0 && matches != w.matches {
		return fmt.Errorf("%d match columns (upper case and '-'), but the first row has %d; if case does not mark inserts, read the file as fasta", matches, w.matches)
	}
	w.rows, w.matches = w.rows+1, matches
	return nil
}

func (w *insertWidths) columns() int {
	n := w.matches
	for _, width := range w.before {
		n += width
	}
	return n
}

// pad puts each insert at the left of its columns and fills the rest with gaps.
// A row that the file has padded already keeps its layout.
func (w *insertWidths) pad(f *Family) {
	f.Insert = make([]bool, 0, w.columns())
	for column := range w.matches + 1 {
		for range w.before[column] {
			f.Insert = append(f.Insert, true)
		}
		if column < w.matches {
			f.Insert = append(f.Insert, false)
		}
	}
	padded := make([]byte, len(f.Insert))
	for i, row := range f.Rows {
		rest := row.Letters
		for j, insert := range f.Insert {
			padded[j] = '-'
			if rest != "" && insert == (isLower(rest[0]) || rest[0] == '.') {
				padded[j], rest = dotsAsGaps[rest[0]], rest[1:]
			}
		}
		f.Rows[i].Letters = string(padded)
	}
}

const (
	upperCase byte = 1 << iota
	lowerCase
)

var caseOf = func() (table [256]byte) {
	for i := range 26 {
		table['A'+i], table['a'+i] = upperCase, lowerCase
	}
	return table
}()

// insertsByCase marks the columns whose letters are all lower case, in an
// alignment that uses both cases. It returns nil if there are none.
func insertsByCase(rows []Sequence) []bool {
	cases := make([]byte, len(rows[0].Letters))
	for _, row := range rows {
		for j, c := range []byte(row.Letters)[:len(cases)] {
			cases[j] |= caseOf[c]
		}
	}
	if !slices.Contains(cases, lowerCase) || !slices.ContainsFunc(cases, func(c byte) bool { return c&upperCase != 0 }) {
		return nil
	}
	insert := make([]bool, len(cases))
	for j, c := range cases {
		insert[j] = c == lowerCase
	}
	return insert
}
