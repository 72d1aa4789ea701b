package seq

import (
	"bytes"
	"io"
	"strings"

	"github.com/ramus-phylo/ramus/internal/textio"
)

// blocks joins the rows of Stockholm and Clustal, which are cut into blocks that
// each repeat every name. A block starts where a name comes round again.
type blocks struct {
	*parser
	index     map[string]int
	rows      []blockRow
	count     int // blocks begun
	start     int // line of the current block's first row
	width     int // letters in that row
	lastBreak int // the latest blank line
}

type blockRow struct {
	name   string
	pieces []string
	line   int // of the latest piece
}

func (p *parser) newBlocks() *blocks { return &blocks{parser: p, index: map[string]int{}} }

// reset starts another alignment in the same memory.
func (b *blocks) reset() {
	clear(b.index)
	clear(b.rows)
	*b = blocks{parser: b.parser, index: b.index, rows: b.rows[:0]}
}

func (b *blocks) add(name, text []byte) error {
	i, known := b.index[string(name)]
	switch {
	case known && b.rows[i].line > b.lastBreak:
		return b.duplicate(b.rows[i].name, b.rows[i].line, b.Number())
	case !known && b.count > 1:
		return b.Errorf(string(name), "the sequence is not in the first block")
	case !known:
		if err := b.Charge(rowCost); err != nil {
			return err
		}
		i = len(b.rows)
		b.rows = append(b.rows, blockRow{name: string(name)})
		b.index[b.rows[i].name] = i
	}
	row := &b.rows[i]
	letters, err := b.letters(text, dotsAsGaps, row.name)
	if err != nil {
		return err
	}
	if len(letters) == 0 {
		return b.Errorf(row.name, "a name with no sequence after it")
	}
	if len(row.pieces) == b.count {
		if err := b.checkBlock(); err != nil {
			return err
		}
		b.count, b.start, b.width = b.count+1, b.Number(), len(letters)
	}
	if len(letters) != b.width {
		return b.Errorf(row.name, "%d columns, but the row on line %d has %d (a name cannot hold blanks)", len(letters), b.start, b.width)
	}
	row.pieces, row.line = append(row.pieces, string(letters)), b.Number()
	if b.count > 1 {
		return b.Charge(pieceCost)
	}
	return nil
}

func (b *blocks) checkBlock() error {
	for _, row := range b.rows {
		if len(row.pieces) < b.count {
			return b.ErrorfAt(b.start, row.name, "the sequence is missing from block %d", b.count)
		}
	}
	return nil
}

func (b *blocks) join() ([]Sequence, error) {
	if len(b.rows) == 0 {
		return nil, b.Errorf("", "%w in the alignment", ErrNoSequences)
	}
	if err := b.checkBlock(); err != nil {
		return nil, err
	}
	rows := make([]Sequence, len(b.rows))
	for i, row := range b.rows {
		rows[i] = Sequence{Name: row.name, Letters: strings.Join(row.pieces, "")}
	}
	return rows, nil
}

func (p *parser) stockholm(emit func(Family) error) error {
	b := p.newBlocks()
	for line, ok := p.nextText(); ok; line, ok = p.nextText() {
		if !stockholmBanner.Match(line) {
			return p.Errorf("", "want \"# STOCKHOLM 1.0\", not %s", textio.Quote(line))
		}
		f, err := p.stockholmRecord(b)
		if err == nil {
			err = emit(f)
		}
		if err != nil {
			return err
		}
	}
	return p.Err()
}

func (p *parser) stockholmRecord(b *blocks) (f Family, err error) {
	b.reset()
	start := p.Number()
	for p.Next() {
		line := bytes.TrimSpace(p.Bytes())
		first, rest := cutField(line)
		switch {
		case len(line) == 0:
			b.lastBreak = p.Number()
		case string(line) == "//":
			if f.Rows, err = b.join(); err == nil {
				f.Insert = insertsByCase(f.Rows)
			}
			return f, err
		case line[0] != '#':
			if err := b.add(first, rest); err != nil {
				return f, err
			}
		case string(first) == "#=GF":
			if tag, value := cutField(rest); string(tag) == "ID" || string(tag) == "AC" && f.Name == "" {
				f.Name = string(value)
			}
		case !bytes.HasPrefix(line, []byte("#=")) && stockholmBanner.Match(line):
			return f, p.Errorf(f.Name, "a new alignment starts, but the one from line %d has no closing //", start)
		}
	}
	if err := p.Err(); err != nil {
		return f, err
	}
	return f, p.Errorf(f.Name, "the alignment from line %d has no closing //: %w", start, io.ErrUnexpectedEOF)
}

func (p *parser) clustal(emit func(Family) error) error {
	if banner, _ := p.nextText(); !clustalBanner.Match(banner) {
		return p.Errorf("", "want a line that starts with CLUSTAL, not %s", textio.Quote(banner))
	}
	b := p.newBlocks()
	for p.Next() {
		line := bytes.TrimSpace(p.Bytes())
		if len(bytes.TrimLeft(line, "*:. \t")) == 0 { // a conservation line
			b.lastBreak = p.Number()
			continue
		}
		name, text := cutField(line)
		if short := bytes.TrimRight(text, "0123456789"); len(short) > 0 && isBlank(short[len(short)-1]) {
			text = short // without the count of residues
		}
		if err := b.add(name, text); err != nil {
			return err
		}
	}
	if err := p.Err(); err != nil {
		return err
	}
	rows, err := b.join()
	if err != nil {
		return err
	}
	return emit(Family{Rows: rows})
}
