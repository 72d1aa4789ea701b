package seq

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ramus-phylo/ramus/internal/textio"
)

// A PHYLIP file does not say how it is laid out, so the reader tries each layout
// on the same lines and keeps those that fit the header exactly.

// phylipLines gives random access to the lines of one data set that are not
// blank, and reads only as far as some layout asks.
type phylipLines struct {
	*parser
	lines         []numberedLine
	rows, columns int // from the header
}

type numberedLine struct {
	text   string
	number int
}

func (d *phylipLines) at(i int) (numberedLine, bool) {
	for i >= len(d.lines) {
		if _, ok := d.nextText(); !ok || d.Charge(pieceCost) != nil {
			return numberedLine{}, false
		}
		d.lines = append(d.lines, numberedLine{string(bytes.TrimRight(d.Bytes(), " \t")), d.Number()})
	}
	return d.lines[i], true
}

var phylipHeader = regexp.MustCompile(`^\s*(\d+)\s+(\d+)((?:\s+[A-Za-z]{1,4})*)\s*$`)

func (p *parser) phylip(emit func(Family) error) error {
	d := &phylipLines{parser: p}
	for {
		f, end, err := d.dataSet()
		more := false
		if err == nil {
			more, err = d.checkRest(f.Rows, end)
		}
		// A failed read explains whatever else went wrong.
		if err = cmp.Or(p.Err(), err); err != nil {
			return err
		}
		if err := emit(f); err != nil || !more {
			return err
		}
		d.lines = slices.Clone(d.lines[end:])
	}
}

// header reads the first line, and returns the layouts that remain possible and
// the index of the first line of data.
func (d *phylipLines) header() (layouts []Format, start int, err error) {
	line, _ := d.at(0)
	m := phylipHeader.FindStringSubmatch(line.text)
	if m == nil {
		return nil, 0, d.ErrorfAt(line.number, "", "a PHYLIP header needs a row count and a column count, not %s", textio.Quote(strings.TrimSpace(line.text)))
	}
	var rowsErr, columnsErr error
	d.rows, rowsErr = strconv.Atoi(m[1])
	d.columns, columnsErr = strconv.Atoi(m[2])
	if rowsErr != nil || columnsErr != nil || d.rows == 0 || d.columns == 0 {
		return nil, 0, d.ErrorfAt(line.number, "", "the row and column counts of %s are out of range", textio.Quote(line.text))
	}
	if d.columns > d.Limit/d.rows-rowCost {
		return nil, 0, d.ErrorfAt(line.number, "", "%w: the header gives %d rows of %d columns, and the limit is %d bytes", ErrTooLarge, d.rows, d.columns, d.Limit)
	}
	options := strings.ToUpper(m[3])
	if strings.Contains(options, "P") {
		return nil, 0, d.ErrorfAt(line.number, "", "option P gives site patterns with counts, not an alignment")
	}
	start = 1
	if strings.Contains(options, "G") {
		start = d.skipGenes()
	}
	switch {
	case d.format != PHYLIP:
		return []Format{d.format}, start, nil
	case strings.Contains(options, "I"):
		return []Format{PHYLIPInterleaved}, start, nil
	case strings.Contains(options, "S"):
		return []Format{PHYLIPSequential}, start, nil
	}
	return []Format{PHYLIPSequential, PHYLIPInterleaved}, start, nil
}

// skipGenes passes PAML's "G 3 100 200 300", or "G 3" and a digit for each site.
func (d *phylipLines) skipGenes() (next int) {
	const numbers = "0123456789 \t"
	for next = 1; ; next++ {
		line, ok := d.at(next)
		if next == 1 {
			line.text = strings.TrimPrefix(strings.TrimSpace(line.text), "G")
		}
		if !ok || strings.Trim(line.text, numbers) != "" {
			return next
		}
	}
}

// dataSet reads one alignment and returns the index of the line after it.
func (d *phylipLines) dataSet() (Family, int, error) {
	layouts, start, err := d.header()
	if err != nil {
		return Family{}, 0, err
	}
	var fit, furthest *reading
	for _, group := range dialects {
		for _, layout := range layouts {
			for _, dialect := range group {
				r := &reading{phylipLines: d, dialect: dialect, layout: layout, next: start}
				if r.read(); d.Err() != nil {
					return Family{}, 0, d.Err()
				}
				if r.err != nil {
					if furthest == nil || r.progress > furthest.progress {
						furthest = r
					}
					continue
				}
				if fit == nil {
					fit = r
				} else if fit.layout != layout && !slices.Equal(fit.sequences(), r.sequences()) {
					return Family{}, 0, d.ErrorfAt(d.lines[0].number, "", "the file reads as both sequential and interleaved PHYLIP; name the format as %s or %s", PHYLIPSequential, PHYLIPInterleaved)
				}
				break
			}
		}
		if fit != nil {
			return Family{Rows: fit.sequences()}, fit.next, fit.checkNames()
		}
	}
	return Family{}, 0, furthest.err
}

// checkRest reports whether another data set follows. Prose may follow too, but
// not more of this alignment, which a wrong header would otherwise cut off.
func (d *phylipLines) checkRest(rows []Sequence, end int) (more bool, err error) {
	line, ok := d.at(end)
	if !ok {
		return false, nil
	}
	after, _ := d.at(end + 1)
	if phylipHeader.MatchString(line.text) && !strings.HasPrefix(strings.TrimSpace(after.text), "(") && !isBinaryRow(line.text, d.columns) {
		return true, nil
	}
	var used [256]bool
	for _, c := range []byte("ACGTNX?-.") {
		used[c] = true
	}
	for _, row := range rows {
		for i := range len(row.Letters) {
			used[row.Letters[i]] = true
		}
	}
	isData := func(text string) bool {
		n := 0
		for _, c := range []byte(text) {
			if used[c] {
				n++
			} else if !isBlank(c) {
				return false
			}
		}
		return n >= min(d.columns, 4) && (strings.Trim(text, "-. ") != "" || n == d.columns)
	}
	_, relaxed := relaxedName(line.text)
	_, strict := strictName(line.text)
	if isData(line.text) || isData(relaxed) || isData(strict) || relaxed == "" && isData(after.text) {
		return false, d.ErrorfAt(line.number, "", "more data follows the %d rows of %d columns that the header gives", d.rows, d.columns)
	}
	// Read to the end, so that a damaged gzip stream is noticed.
	for d.Next() {
		continue
	}
	return false, nil
}

// isBinaryRow tells the row "7 0110" from a header.
func isBinaryRow(line string, columns int) bool {
	_, rest := relaxedName(line)
	return len(rest) == columns && strings.Trim(rest, "01") == ""
}
