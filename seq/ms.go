package seq

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math"
	"strconv"

	"github.com/ramus-phylo/ramus/internal/textio"
)

// msFile reads the output of ms (Hudson 2002).
type msFile struct {
	*parser
	names  []string
	chosen []int
	record string // the replicate being read
}

func (p *parser) ms(opt VariantOptions, emit func(Variants) error) error {
	if opt.Region != (Region{}) {
		return p.ErrorfAt(0, "", "a region cannot be chosen in the output of ms, whose sites have no whole-number positions")
	}
	f := &msFile{parser: p}
	if err := f.command(opt.Samples); err != nil {
		return err
	}
	count := 0
	for line, ok := p.nextText(); ok; line, ok = p.nextText() {
		// Seeds and the summaries that some programs add lie between replicates.
		if !bytes.HasPrefix(line, []byte("//")) {
			if bytes.HasPrefix(line, []byte("segsites:")) {
				return p.Errorf(f.record, "a replicate must start with //")
			}
			continue
		}
		count++
		f.record = fmt.Sprint("replicate ", count)
		v, err := f.replicate()
		if err != nil {
			return cmp.Or(p.Err(), err)
		}
		v.Name = p.familyName(count)
		p.EndRecord()
		if err := emit(v); err != nil {
			return err
		}
	}
	return p.Err()
}

func isHaplotype(line []byte) bool { return len(bytes.TrimLeft(line, "01")) == 0 }

// command takes the sample size from the first number of the command line.
func (f *msFile) command(samples []string) error {
	line, _ := f.nextText()
	for field := range bytes.FieldsSeq(line) {
		n, err := strconv.Atoi(string(field))
		if err != nil || n < 1 {
			continue
		}
		if err := f.Charge(min(n, f.Limit/rowCost+1) * rowCost); err != nil {
			return err
		}
		for i := range n {
			f.names = append(f.names, strconv.Itoa(i+1))
		}
		if f.chosen, err = choose(f.names, samples); err != nil {
			return f.Errorf("", "%w", err)
		}
		return nil
	}
	return f.Errorf("", "want the command line of ms, with the sample size, not %s", textio.Quote(line))
}

// labeled passes trees and summaries, and returns what follows the label.
func (f *msFile) labeled(label string) ([]byte, error) {
	for line, ok := f.nextText(); ok; line, ok = f.nextText() {
		if rest, found := bytes.CutPrefix(line, []byte(label)); found {
			return bytes.TrimSpace(rest), nil
		}
		if bytes.HasPrefix(line, []byte("//")) || isHaplotype(line) {
			return nil, f.Errorf(f.record, "no %q line; ms simulates sites only with -t or -s", label)
		}
	}
	return nil, f.Errorf(f.record, "no %q line: %w", label, io.ErrUnexpectedEOF)
}

func (f *msFile) replicate() (Variants, error) {
	v := Variants{Samples: pick(f.names, f.chosen), Polarized: true}
	text, err := f.labeled("segsites:")
	if err != nil {
		return v, err
	}
	count, err := strconv.Atoi(string(text))
	if err != nil || count < 0 {
		return v, f.Errorf(f.record, "segsites must be a whole number, not %s", textio.Quote(text))
	}
	if count == 0 {
		return v, nil
	}
	if v.Sites, err = f.positions(count); err != nil {
		return v, err
	}
	rows := make([]string, len(f.names))
	for i := range rows {
		line, ok := f.nextText()
		switch {
		case !ok:
			return v, f.Errorf(f.record, "%d rows for %d samples: %w", i, len(rows), io.ErrUnexpectedEOF)
		case bytes.HasPrefix(line, []byte("//")):
			return v, f.Errorf(f.record, "%d rows, but the command line gives %d samples", i, len(rows))
		case len(line) != count || !isHaplotype(line):
			return v, f.Errorf(f.record, "want a row of %d digits, each 0 or 1, not %s", count, textio.Quote(line))
		}
		rows[i] = string(line)
	}
	// ReadVariants may stop at this replicate, so look for a surplus row now.
	if line, ok := f.nextText(); ok && isHaplotype(line) {
		return v, f.Errorf(f.record, "more rows than the %d samples of the command line", len(rows))
	} else if ok {
		f.Unread()
	}
	for j := range v.Sites {
		calls := make([]byte, len(f.chosen))
		for i, row := range f.chosen {
			calls[i] = rows[row][j]
		}
		v.Sites[j].Calls = calls
	}
	return v, f.Err()
}

func (f *msFile) positions(count int) ([]Site, error) {
	text, err := f.labeled("positions:")
	if err != nil {
		return nil, err
	}
	var sites []Site
	for field := range bytes.FieldsSeq(text) {
		location, err := strconv.ParseFloat(string(field), 64)
		if err != nil || math.IsNaN(location) || math.IsInf(location, 0) {
			return nil, f.Errorf(f.record, "the position %s is not a number", textio.Quote(field))
		}
		if err := f.Charge(rowCost); err != nil {
			return nil, err
		}
		sites = append(sites, Site{Position: len(sites) + 1, Location: location})
	}
	if len(sites) != count {
		return nil, f.Errorf(f.record, "%d positions for %d sites", len(sites), count)
	}
	return sites, nil
}
