package seq

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/ramus-phylo/ramus/internal/textio"
)

// A dateCell is the text of one sample's date, and its line if it has one.
type dateCell struct {
	text string
	line int
}

// parseDates reads dates together, so that one such as 25/03/2016 settles the
// order of day and month for all. With an error it returns the date at fault.
func parseDates(cells []dateCell) (dates []Date, fault int, err error) {
	order, witness := unknownOrder, ""
	for i, c := range cells {
		_, shown, err := parseDate(c.text, dayFirst)
		switch {
		case err != nil:
			return nil, i, err
		case order == unknownOrder:
			order, witness = shown, c.text
		case shown != unknownOrder && shown != order:
			return nil, i, fmt.Errorf("%w: %s and %s differ in it", ErrDayOrMonth, textio.Quote(witness), textio.Quote(c.text))
		}
	}
	dates = make([]Date, len(cells))
	for i, c := range cells {
		if dates[i], _, err = parseDate(c.text, order); err != nil {
			return nil, i, err
		}
	}
	return dates, 0, nil
}

var (
	isoEnding  = regexp.MustCompile(`(?:^|\D)(\d{4}[-/._][\dXx]{2}[-/._][\dXx]{2}|\d{4}-[\dXx]{2})$`)
	yearEnding = regexp.MustCompile(`/(\d{4}(?:\.\d+)?)$`)

	// A serial or accession number, as in s_1042 or NC_001802.1, would pass for a year.
	serialEnding = regexp.MustCompile(`^(0\d{3}|1[0-8]\d\d|0\d\d+\.\d+)$`)
)

// DatesFromNames takes a date, in a form of [ParseDate], from the end of each
// name: after the last '|', '_', '@' or blank, or a year after the last '/'. A
// date in the order year, month, day needs nothing before it. A year before 1900
// must be written as 1348-XX-XX or 1348.5, to tell it from a serial number.
func DatesFromNames(names []string) ([]Date, error) {
	cells := make([]dateCell, len(names))
	for i, name := range names {
		cells[i].text = name[strings.LastIndexAny(name, "|_@ ")+1:]
		if _, _, err := parseDate(cells[i].text, dayFirst); !errors.Is(err, errDateForm) {
			continue
		}
		for _, ending := range []*regexp.Regexp{yearEnding, isoEnding} {
			if match := ending.FindStringSubmatch(name); match != nil {
				cells[i].text = match[1]
			}
		}
	}
	for i, c := range cells {
		if serialEnding.MatchString(c.text) {
			return nil, fmt.Errorf("seq: %s: the name ends in what may be a serial number, not a date; write a year before 1900 as 1348-XX-XX, or give a table of dates", textio.Quote(names[i]))
		}
	}
	dates, fault, err := parseDates(cells)
	if errors.Is(err, errDateForm) {
		err = errors.New("the name does not end in a date, as sample|2016-03-04 does")
	}
	if err != nil {
		return nil, fmt.Errorf("seq: %s: %w", textio.Quote(names[fault]), err)
	}
	return dates, nil
}

// maxDateLine limits a line of a table of dates, and maxTitleLines the lines
// before its header.
const (
	maxDateLine   = 1 << 20
	maxTitleLines = 1000
)

// ReadDates returns the date of each of the names from a table such as
// Nextstrain's metadata. Faults of the file give a [*ParseError], with the file's
// name.
//
// Cells are divided by tabs, commas or semicolons. The dates, in a form of
// [ParseDate], are in the column called date, or else the only one with that word
// in its name; a table of two columns needs no header. The names are in whichever
// column has the most of them, exactly or with '_' and blank as one. Other rows
// are ignored. The table may take 256 MiB, and a line 1 MiB.
func ReadDates(r io.Reader, file string, names []string) ([]Date, error) {
	t := dateTable{lines: textio.NewLines(r, "seq", file), wanted: map[string]bool{}}
	for _, name := range names {
		t.wanted[looseName(name)] = true
	}
	for t.lines.Next() {
		if err := t.read(string(t.lines.Bytes())); err != nil {
			return nil, err
		}
	}
	if err := t.lines.Err(); err != nil {
		return nil, err
	}
	if t.comma == 0 {
		return nil, t.noHeader()
	}
	cells, err := t.cells(names)
	if err != nil {
		return nil, err
	}
	dates, fault, err := parseDates(cells)
	if err != nil {
		return nil, t.lines.ErrorfAt(cells[fault].line, names[fault], "%w", err)
	}
	return dates, nil
}

type dateTable struct {
	lines  *textio.Lines
	wanted map[string]bool // by looseName

	comma         rune                         // 0 until the first row
	column, width int                          // of the dates, and of the table
	found         map[int]map[string][]dateRow // by column and looseName
}

type dateRow struct {
	name string
	dateCell
	width int
}

func (t *dateTable) noHeader() error {
	return t.lines.ErrorfAt(0, "", "no header has a column called date; the table needs tabs, commas or semicolons between a name and a date")
}

func splitCells(line string, comma rune) []string {
	cells := strings.Split(line, string(comma))
	if strings.Contains(line, `"`) {
		in := csv.NewReader(strings.NewReader(line))
		in.Comma, in.LazyQuotes, in.TrimLeadingSpace = comma, true, comma != '\t'
		cells, _ = in.Read() // with lazy quotes any one line is a record
	}
	for i, cell := range cells {
		cells[i] = strings.TrimSpace(cell)
	}
	return cells
}

func (t *dateTable) read(line string) error {
	if len(line) > maxDateLine {
		return t.lines.Errorf("", "%w: a line of over %d bytes", ErrTooLarge, maxDateLine)
	}
	if t.comma == 0 || len(t.found) == 0 && t.lines.Number() <= maxTitleLines {
		if err := t.start(line); err != nil || t.comma == 0 {
			return err
		}
	}
	cells := splitCells(line, t.comma)
	row := dateRow{dateCell: dateCell{line: t.lines.Number()}, width: len(cells)}
	if t.column < len(cells) {
		row.text = strings.Clone(cells[t.column])
	}
	for row.width > t.width && cells[row.width-1] == "" {
		row.width--
	}
	for i, cell := range cells[:min(len(cells), t.width)] {
		key := looseName(cell)
		if i == t.column || !t.wanted[key] {
			continue
		}
		if t.found[i] == nil {
			t.found[i] = map[string][]dateRow{}
		}
		row.name = strings.Clone(cell)
		// A few rows that differ are enough to refuse the name.
		rows := t.found[i][key]
		if len(rows) < 8 && !slices.ContainsFunc(rows, func(r dateRow) bool { return r.name == row.name && r.text == row.text }) {
			t.found[i][strings.Clone(key)] = append(rows, row)
		}
	}
	return nil
}

// start takes the layout from the header, or from the first row of a table that
// has none. It passes over titles, and a later header replaces one that it took for a header.
func (t *dateTable) start(line string) error {
	if t.lines.Number() > maxTitleLines {
		return t.noHeader()
	}
	for _, comma := range "\t;," {
		cells := splitCells(line, comma)
		filled := slices.DeleteFunc(slices.Clone(cells), func(cell string) bool { return cell == "" })
		if len(filled) < 2 {
			continue
		}
		columns := dateColumns(cells)
		if t.comma == 0 && len(filled) == 2 && t.wanted[looseName(filled[0])] && columns == nil {
			columns = []int{slices.Index(cells, filled[1])}
		}
		switch len(columns) {
		case 0:
			continue
		case 1:
			if strings.EqualFold(cells[columns[0]], "year") && slices.ContainsFunc(cells, func(cell string) bool { return strings.EqualFold(cell, "month") }) {
				return t.lines.Errorf("", "the year and the month are in two columns; join them in one called date, as 2016-03 or 2016-03-04")
			}
			t.comma, t.column, t.width, t.found = comma, columns[0], len(cells), map[int]map[string][]dateRow{}
			return nil
		}
		return t.lines.Errorf("", "both %s and %s may hold the dates; call only one of them date", textio.Quote(cells[columns[0]]), textio.Quote(cells[columns[1]]))
	}
	return nil
}

// dateHeaders are the names of a column of dates, the likeliest first. The words
// are few so that a title does not pass for a header.
var dateHeaders = []*regexp.Regexp{
	regexp.MustCompile(`(?i)^date$`),
	regexp.MustCompile(`(?i)^(sample[ _.-])?(collection|sampl(e|ing))[ _.-]?date$`),
	regexp.MustCompile(`(?i)^([a-z]+[ _.-]?)?date([ _.-][a-z]+){0,2}( ?\(.*\))?$`),
	regexp.MustCompile(`(?i)^year$`),
}

func dateColumns(header []string) (columns []int) {
	for _, pattern := range dateHeaders {
		for i, cell := range header {
			if pattern.MatchString(cell) {
				columns = append(columns, i)
			}
		}
		if columns != nil {
			break
		}
	}
	return columns
}

// cells returns the date of each name, from the column that has the most names.
func (t *dateTable) cells(names []string) ([]dateCell, error) {
	var best map[string][]dateRow
	for i := range t.width {
		if len(t.found[i]) > len(best) {
			best = t.found[i]
		}
	}
	cells := make([]dateCell, len(names))
	var undated []string
	for i, name := range names {
		rows := best[looseName(name)]
		if exact := slices.DeleteFunc(slices.Clone(rows), func(r dateRow) bool { return r.name != name }); len(exact) > 0 {
			rows = exact
		} else if len(rows) > 0 && slices.Contains(names, rows[0].name) {
			rows = nil // that row is another sample's
		}
		switch {
		case len(rows) > 1:
			return nil, t.lines.ErrorfAt(rows[1].line, name, "%w: line %d gives it another date", ErrDuplicate, rows[0].line)
		case len(rows) == 0 || rows[0].text == "":
			undated = append(undated, name)
		case rows[0].width > t.width:
			return nil, t.lines.ErrorfAt(rows[0].line, name, "%d cells in a table of %d columns; quote a cell that holds a %q", rows[0].width, t.width, t.comma)
		default:
			cells[i] = rows[0].dateCell
		}
	}
	if undated != nil {
		return nil, t.lines.ErrorfAt(0, "", "no date for %s; add the dates, or leave the sequences out", someNames(undated))
	}
	return cells, nil
}
