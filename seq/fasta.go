package seq

import (
	"slices"
	"strings"

	"github.com/ramus-phylo/ramus/internal/textio"
)

// fastaRecords yields each record with the line of its header. It keeps the
// dots of A2M, which are not the same as its dashes.
func (p *parser) fastaRecords(yield func(s Sequence, line int) error) error {
	table := dotsAsGaps
	if p.format != FASTA {
		table = dotsKept
	}
	for {
		line, ok := p.nextText()
		switch {
		case !ok:
			return p.Err()
		case line[0] == ';', line[0] == '#' && p.format != FASTA:
			continue
		case line[0] != '>':
			return p.Errorf("", "text before the first record: %s does not start with '>'", textio.Quote(line))
		}
		var s Sequence
		if s.Name, s.Description = cutField(strings.TrimSpace(string(line[1:]))); s.Name == "" {
			return p.Errorf("", "no name after '>'")
		}
		header := p.Number()
		var err error
		if s.Letters, err = p.fastaLetters(s.Name, table); err != nil {
			return err
		}
		if err := yield(s, header); err != nil {
			return err
		}
	}
}

// fastaLetters reads up to the next header. A genome is gathered in pieces and
// joined once, which takes less memory than a growing buffer.
func (p *parser) fastaLetters(name string, table *letterTable) (string, error) {
	const pieceSize = 1 << 20
	var pieces []string
	p.scratch = p.scratch[:0]
	for line, ok := p.nextText(); ok; line, ok = p.nextText() {
		if line[0] == '>' {
			p.Unread()
			break
		}
		if line[0] == ';' {
			continue
		}
		letters, err := p.letters(line, table, name)
		if err != nil {
			return "", err
		}
		if len(p.scratch)+len(letters) < pieceSize {
			p.scratch = append(p.scratch, letters...)
		} else {
			pieces = append(pieces, string(p.scratch)+string(letters))
			p.scratch = p.scratch[:0]
		}
	}
	if err := p.Err(); err != nil {
		return "", err
	}
	if len(p.scratch) > 0 {
		pieces = append(pieces, string(p.scratch))
	}
	return strings.Join(pieces, ""), nil
}

// annotationRows are what HH-suite writes into A3M files in the guise of sequences.
var annotationRows = []string{"ss_pred", "ss_conf", "ss_dssp", "sa_dssp", "aa_dssp", "aa_pred"}

func (p *parser) fasta(emit func(Family) error) error {
	var f Family
	var widths insertWidths
	seen := nameLines{}
	err := p.fastaRecords(func(s Sequence, line int) error {
		if p.format != FASTA {
			if slices.Contains(annotationRows, s.Name) {
				return nil
			}
			if err := widths.add(s.Letters); err != nil {
				return p.ErrorfAt(line, s.Name, "%w", err)
			}
		}
		f.Rows = append(f.Rows, s)
		return p.claim(seen, s.Name, line)
	})
	if err != nil || f.Rows == nil {
		return err
	}
	if len(widths.before) > 0 {
		p.EndRecord()
		if err := p.Charge(len(f.Rows) * widths.columns()); err != nil {
			return p.ErrorfAt(0, "", "%w once its inserts are padded: %d rows of %d columns", ErrTooLarge, len(f.Rows), widths.columns())
		}
		widths.pad(&f)
	}
	return emit(f)
}
