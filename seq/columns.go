package seq

import (
	"fmt"

	"github.com/ramus-phylo/ramus/internal/textio"
)

// Variants returns the columns of a DNA or 0/1 alignment at which the rows differ
// or one of them has no call. Insert columns are left out.
func (a Alignment) Variants() (Variants, error) {
	v, err := a.variants(nil, Region{})
	if err != nil {
		return Variants{}, inFamily(a.Name, err)
	}
	return v, nil
}

func (a Alignment) variants(samples []string, region Region) (Variants, error) {
	if err := a.check(); err != nil {
		return Variants{}, err
	}
	if region.Contig != "" || region.Start > a.Columns() {
		return Variants{}, fmt.Errorf("the region %s is not in the alignment: give columns within 1-%d", region, a.Columns())
	}
	chosen, err := choose(a.Names(), samples)
	if err != nil {
		return Variants{}, err
	}
	alphabet := DNA
	if GuessAlphabet(Family(a)) == Binary {
		alphabet = Binary
	}
	rows := pick(a.Rows, chosen)
	seen, err := statesByColumn(rows, alphabet)
	if err != nil {
		return Variants{}, err
	}
	v := Variants{Name: a.Name, Samples: pick(a.Names(), chosen)}
	for j, states := range seen {
		switch {
		case !region.holds(j + 1):
			v.Skipped.OutOfRegion++
		case a.Insert != nil && a.Insert[j]:
			v.Skipped.Insert++
		case states&noCallBit == 0 && !several(states):
			v.Skipped.Constant++
		default:
			v.Sites = append(v.Sites, Site{Position: j + 1, Calls: make([]byte, len(rows))})
		}
	}
	calls := callsByLetter(alphabet)
	for i, row := range rows {
		for j := range v.Sites {
			v.Sites[j].Calls[i] = calls[row.Letters[v.Sites[j].Position-1]]
		}
	}
	if alphabet == Binary || everyColumnVaries(a) {
		v.Notes = append(v.Notes, "the alignment holds variable sites only, so it does not give the length of the sequence")
	} else {
		v.Length = v.Skipped.Constant + len(v.Sites)
	}
	v.noteSkipped("columns")
	return v, nil
}

// callsByLetter gives 0 for what is not a letter of DNA or Binary.
func callsByLetter(alphabet *Alphabet) *[256]byte {
	var calls [256]byte
	for c, s := range alphabet.symbols {
		if int(s) < alphabet.size {
			calls[c] = alphabet.letters[s][0]
		} else if s != noSymbol {
			calls[c] = NoCall
		}
	}
	return &calls
}

// The flags of a column: one bit for each state that occurs, and these.
const (
	noCallBit = 1 << (4 + iota)
	badLetterBit
)

func several(flags byte) bool {
	states := flags % noCallBit
	return states&(states-1) != 0
}

func flagsByLetter(alphabet *Alphabet) *[256]byte {
	var flags [256]byte
	for c, s := range alphabet.symbols {
		switch {
		case int(s) < alphabet.size:
			flags[c] = 1 << s
		case s == noSymbol:
			flags[c] = badLetterBit
		default:
			flags[c] = noCallBit
		}
	}
	return &flags
}

func statesByColumn(rows []Sequence, alphabet *Alphabet) ([]byte, error) {
	flags := flagsByLetter(alphabet)
	seen := make([]byte, len(rows[0].Letters))
	for _, row := range rows {
		for j := range seen {
			flag := flags[row.Letters[j]]
			if flag == badLetterBit {
				return nil, fmt.Errorf("sequence %s: %w; variable sites are taken from DNA or 0/1 data",
					textio.Quote(row.Name), alphabet.badLetter(row.Letters, j))
			}
			seen[j] |= flag
		}
	}
	return seen, nil
}

// everyColumnVaries looks at all the rows, since a few chosen samples may agree
// at a site that was picked because others differ.
func everyColumnVaries(a Alignment) bool {
	flags := flagsByLetter(DNA)
	for j := range a.Columns() {
		var seen byte
		for i := 0; i < len(a.Rows) && !several(seen); i++ {
			seen |= flags[a.Rows[i].Letters[j]]
		}
		if !several(seen) {
			return false
		}
	}
	return true
}
