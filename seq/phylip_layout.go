package seq

import (
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/ramus-phylo/ramus/internal/textio"
)

// A dialect says where a name ends, and whether digits are states or only
// number the positions.
type dialect struct {
	cutName     func(line string) (name, rest string)
	skipsDigits bool
}

// dialects are tried in groups: PAML's habits only if nothing plainer fits.
var dialects = [][]dialect{
	{{relaxedName, false}, {strictName, false}},
	{{relaxedName, true}, {strictName, true}, {pamlName, true}},
}

func relaxedName(line string) (name, rest string) { return cutField(strings.TrimLeft(line, " \t")) }

// strictName takes ten characters, or fewer before a tab.
func strictName(line string) (name, rest string) {
	end := 0
	for n := 0; n < 10 && end < len(line) && line[end] != '\t'; n++ {
		_, size := utf8.DecodeRuneInString(line[end:])
		end += size
	}
	return strings.TrimSpace(line[:end]), line[end:]
}

// pamlName ends at two spaces or a tab.
func pamlName(line string) (name, rest string) {
	line = strings.TrimLeft(line, " \t")
	name, _, _ = strings.Cut(line, "\t")
	name, _, _ = strings.Cut(name, "  ")
	return name, line[len(name):]
}

// A reading is one attempt at a data set.
type reading struct {
	*phylipLines
	dialect
	layout   Format
	next     int // index of the next line
	found    []phylipRow
	progress int // letters in the rows or blocks that were whole; picks the error to report
	err      error
	joined   []Sequence
}

type phylipRow struct {
	name   string
	line   int
	pieces []string
	length int
}

func (r *reading) read() {
	if r.layout == PHYLIPSequential {
		for i := 0; i < r.rows && r.extend(i); i++ {
			for r.found[i].length < r.columns && r.extend(i) {
				continue
			}
			if r.err != nil {
				return
			}
			r.progress += r.columns
		}
		return
	}
	for len(r.found) == 0 || r.found[0].length < r.columns {
		for i := range r.rows {
			if !r.extend(i) {
				return
			}
			if row, first := r.found[i], r.found[0]; row.length != first.length {
				r.err = r.ErrorfAt(r.lines[r.next-1].number, row.name, "%d columns so far, but %s has %d", row.length, textio.Quote(first.name), first.length)
				return
			}
			r.progress = max(r.progress, i*r.found[0].length)
		}
		r.progress = r.rows * r.found[0].length
	}
}

// extend adds the next line to row i, which it starts if need be.
func (r *reading) extend(i int) bool {
	line, ok := r.at(r.next)
	for ok && r.skipsDigits && i < len(r.found) && strings.Trim(line.text, "0123456789 \t") == "" {
		r.next++
		line, ok = r.at(r.next)
	}
	switch {
	case !ok && i == len(r.found):
		r.err = r.Errorf("", "the header gives %d rows, but there are %d: %w", r.rows, i, io.ErrUnexpectedEOF)
		return false
	case !ok:
		r.err = r.Errorf(r.found[i].name, "the header gives %d columns, but there are %d: %w", r.columns, r.found[i].length, io.ErrUnexpectedEOF)
		return false
	case i == len(r.found):
		var name string
		if name, line.text = r.cutName(line.text); name == "" {
			r.err = r.ErrorfAt(line.number, "", "row %d has no name", i+1)
			return false
		}
		r.found = append(r.found, phylipRow{name: name, line: line.number})
	}
	r.next++
	row := &r.found[i]
	before := row.length
	var stray error
	for _, c := range line.text {
		if c < utf8.RuneSelf && r.isLetter(byte(c)) {
			row.length++
		} else if c != ' ' && c != '\t' && (c < '0' || c > '9') {
			stray = errors.New(strconv.QuoteRuneToASCII(c) + " cannot be part of a sequence")
			break
		}
	}
	switch {
	case stray == nil && row.length <= r.columns:
		row.pieces = append(row.pieces, line.text)
	case len(row.pieces) > 0 && r.layout == PHYLIPSequential:
		r.err = r.ErrorfAt(row.line, row.name, "the header gives %d columns, but there are %d before line %d, which does not fit as the rest", r.columns, before, line.number)
	case stray != nil:
		r.err = r.ErrorfAt(line.number, row.name, "%w", stray)
	default:
		r.err = r.ErrorfAt(line.number, row.name, "the header gives %d columns, but there are %d", r.columns, row.length)
	}
	return r.err == nil
}

func (r *reading) isLetter(c byte) bool {
	return isUpper(c) || isLower(c) || isGap(c) || c == '?' || c == '*' || '0' <= c && c <= '9' && !r.skipsDigits
}

// sequences joins the pieces. A dot copies the first row, unless that row has
// dots itself, which can only be gaps.
func (r *reading) sequences() []Sequence {
	if r.joined != nil {
		return r.joined
	}
	dotIsGap := slices.ContainsFunc(r.found[0].pieces, func(s string) bool { return strings.Contains(s, ".") })
	r.joined = make([]Sequence, len(r.found))
	for i, row := range r.found {
		var letters strings.Builder
		letters.Grow(r.columns)
		for _, piece := range row.pieces {
			for _, c := range []byte(piece) {
				if c == '.' && !dotIsGap {
					letters.WriteByte(r.joined[0].Letters[letters.Len()])
				} else if r.isLetter(c) {
					letters.WriteByte(dotsAsGaps[c])
				}
			}
		}
		r.joined[i] = Sequence{Name: strings.Clone(row.name), Letters: letters.String()}
	}
	return r.joined
}

func (r *reading) checkNames() error {
	seen := nameLines{}
	for _, row := range r.found {
		if err := r.claim(seen, row.name, row.line); err != nil {
			return err
		}
	}
	return nil
}
