package seq

import (
	"fmt"
	"strings"

	"github.com/ramus-phylo/ramus/internal/textio"
)

// A Sequence is one named row of letters.
type Sequence struct {
	Name        string
	Description string // the rest of a FASTA header
	Letters     string // in the case of the file; readers write every gap as '-'
}

// Header returns the name and the description as a FASTA header holds them,
// without the '>'.
func (s Sequence) Header() string {
	if s.Description == "" {
		return s.Name
	}
	return s.Name + " " + s.Description
}

// Ungapped returns s without its gaps.
func (s Sequence) Ungapped() Sequence {
	s.Letters = dropGaps(s.Letters)
	return s
}

func isGap(c byte) bool { return c == '-' || c == '.' }

func dropGaps(letters string) string {
	return strings.ReplaceAll(strings.ReplaceAll(letters, "-", ""), ".", "")
}

// A Family is a set of homologous sequences, aligned or not.
type Family struct {
	Name   string
	Rows   []Sequence
	Insert []bool // as in [Alignment]
}

// Aligned reports whether the rows all have one length.
func (f Family) Aligned() bool { return firstRagged(f.Rows) < 0 }

// Alignment returns f as an alignment that shares its rows, or the error of
// [Alignment.Validate].
func (f Family) Alignment() (Alignment, error) {
	if err := Alignment(f).Validate(); err != nil {
		return Alignment{}, err
	}
	return Alignment(f), nil
}

// An Alignment is a family whose rows have equal lengths. It converts to one
// with Family(a).
type Alignment struct {
	Name string
	Rows []Sequence

	// Insert is nil, or marks the columns whose residues nobody aligned, as in
	// A2M and in HMMER's output. Two residues in such a column are not homologous.
	Insert []bool
}

// Columns returns the number of letters in each row.
func (a Alignment) Columns() int {
	if len(a.Rows) == 0 {
		return 0
	}
	return len(a.Rows[0].Letters)
}

// Names returns the names of the rows, in order.
func (a Alignment) Names() []string {
	names := make([]string, len(a.Rows))
	for i, row := range a.Rows {
		names[i] = row.Name
	}
	return names
}

// Validate checks that a has rows, that they have one length, and that Insert
// is nil or has that length too.
func (a Alignment) Validate() error {
	if err := a.check(); err != nil {
		return inFamily(a.Name, err)
	}
	return nil
}

func (a Alignment) check() error {
	if len(a.Rows) == 0 {
		return ErrNoSequences
	}
	if i := firstRagged(a.Rows); i >= 0 {
		return fmt.Errorf("the sequences are not aligned: %s has length %d and %s has length %d; align them first",
			textio.Quote(a.Rows[0].Name), a.Columns(), textio.Quote(a.Rows[i].Name), len(a.Rows[i].Letters))
	}
	if a.Insert != nil && len(a.Insert) != a.Columns() {
		return fmt.Errorf("%d insert marks for %d columns", len(a.Insert), a.Columns())
	}
	return nil
}

// MatchColumns returns a without its insert columns. The alignment must be valid.
func (a Alignment) MatchColumns() Alignment {
	if a.Insert == nil {
		return a
	}
	match := Alignment{Name: a.Name, Rows: make([]Sequence, len(a.Rows))}
	var kept []byte
	for i, row := range a.Rows {
		kept = kept[:0]
		for j, insert := range a.Insert {
			if !insert {
				kept = append(kept, row.Letters[j])
			}
		}
		row.Letters = string(kept)
		match.Rows[i] = row
	}
	return match
}

// Encode returns the symbols of each row, gaps included. An error names the
// family, the row and the column.
func (a Alignment) Encode(alphabet *Alphabet) ([][]Symbol, error) {
	if err := a.Validate(); err != nil {
		return nil, err
	}
	return encodeRows(Family(a), alphabet, true)
}

// Residues returns the symbols of each row without its gaps. An error names the
// family, the row and the column.
func (f Family) Residues(alphabet *Alphabet) ([][]Symbol, error) {
	return encodeRows(f, alphabet, false)
}

func encodeRows(f Family, alphabet *Alphabet, gaps bool) ([][]Symbol, error) {
	rows := make([][]Symbol, len(f.Rows))
	for i, row := range f.Rows {
		var err error
		if rows[i], err = alphabet.encode(row.Letters, gaps); err != nil {
			return nil, inFamily(f.Name, fmt.Errorf("sequence %s: %w", textio.Quote(row.Name), err))
		}
	}
	return rows, nil
}

func firstRagged(rows []Sequence) int {
	for i, row := range rows {
		if len(row.Letters) != len(rows[0].Letters) {
			return i
		}
	}
	return -1
}

func inFamily(name string, err error) error {
	if name == "" {
		return fmt.Errorf("seq: %w", err)
	}
	return fmt.Errorf("seq: family %s: %w", textio.Quote(name), err)
}
