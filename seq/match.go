package seq

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ramus-phylo/ramus/internal/textio"
)

// MatchNames returns the index of the row for each of the names, which are
// usually the tips of a tree.
//
// Names are matched exactly where they can be. Those left over are tried with
// '_' and space as one, and then against the whole FASTA header, since programs
// differ in both. The result must be one to one: anything left on either side
// gives a [*MatchError], and a name used twice gives [ErrDuplicate].
func MatchNames(names []string, rows []Sequence) ([]int, error) {
	if err := checkDistinct(names, "tips"); err != nil {
		return nil, fmt.Errorf("seq: %w", err)
	}
	rowOf := slices.Repeat([]int{-1}, len(names))
	taken := make([]bool, len(rows))
	exact := func(s string) string { return s }
	for _, label := range []func(Sequence) string{func(s Sequence) string { return s.Name }, Sequence.Header} {
		for _, key := range []func(string) string{exact, looseName} {
			freeNames, freeRows := map[string][]int{}, map[string][]int{}
			for i, name := range names {
				if rowOf[i] < 0 {
					freeNames[key(name)] = append(freeNames[key(name)], i)
				}
			}
			for j, row := range rows {
				if !taken[j] {
					k := key(label(row))
					freeRows[k] = append(freeRows[k], j)
				}
			}
			for k, is := range freeNames {
				if js := freeRows[k]; len(is) == 1 && len(js) == 1 {
					rowOf[is[0]], taken[js[0]] = js[0], true
				}
			}
		}
	}
	if !slices.Contains(rowOf, -1) && !slices.Contains(taken, false) {
		return rowOf, nil
	}
	return nil, unmatched(names, rows, rowOf, taken)
}

func looseName(name string) string { return strings.ReplaceAll(name, "_", " ") }

func unmatched(names []string, rows []Sequence, rowOf []int, taken []bool) error {
	e := new(MatchError)
	for i, j := range rowOf {
		if j < 0 {
			e.Tips = append(e.Tips, names[i])
		}
	}
	first := map[string]int{}
	for j, row := range rows {
		if taken[j] {
			continue
		}
		if i, ok := first[row.Name]; ok {
			return fmt.Errorf("seq: %w", duplicateAt(row.Name, "rows", i, j))
		}
		first[row.Name] = j
		e.Rows = append(e.Rows, row.Name)
	}
	return e
}

// checkDistinct returns ErrDuplicate for the first name that is used twice.
func checkDistinct(names []string, what string) error {
	first := make(map[string]int, len(names))
	for j, name := range names {
		if i, ok := first[name]; ok {
			return duplicateAt(name, what, i, j)
		}
		first[name] = j
	}
	return nil
}

func duplicateAt(name, what string, i, j int) error {
	return fmt.Errorf("%w %s: %s %d and %d", ErrDuplicate, textio.Quote(name), what, i+1, j+1)
}

// A MatchError lists what [MatchNames] could not pair, in the order given.
type MatchError struct {
	Tips []string // names with no row
	Rows []string // rows with no name
}

// Error shows the first few names of each list.
func (e *MatchError) Error() string {
	var parts []string
	if len(e.Tips) > 0 {
		parts = append(parts, "tips with no sequence: "+someNames(e.Tips))
	}
	if len(e.Rows) > 0 {
		parts = append(parts, "sequences with no tip: "+someNames(e.Rows))
	}
	return "seq: the names do not match; " + strings.Join(parts, "; ")
}

func someNames(names []string) string {
	const shown = 10
	var quoted []string
	for _, name := range names[:min(len(names), shown)] {
		quoted = append(quoted, textio.Quote(name))
	}
	list := strings.Join(quoted, ", ")
	if len(names) > shown {
		list += fmt.Sprintf(" and %d more", len(names)-shown)
	}
	return list
}
