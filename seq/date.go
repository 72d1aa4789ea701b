package seq

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/ramus-phylo/ramus/internal/textio"
)

// A Date is the range of decimal years in which a sample was taken. The ends are
// equal if the day is known, and then stand for its noon.
type Date struct{ Earliest, Latest float64 }

// Dates lie in this range of years. A later one is more likely an age, or a
// spreadsheet's count of days.
const (
	minYear = -1e7
	maxYear = 2200
)

// ErrDayOrMonth reports a date such as 03/04/2016 that nothing else explains.
var ErrDayOrMonth = errors.New("the order of day and month cannot be told")

// A dayOrder says how to read a date whose year comes last.
type dayOrder int

const (
	unknownOrder dayOrder = iota
	dayFirst
	monthFirst
)

var (
	decimalYear = regexp.MustCompile(`^(-?\d+[.,]\d+([eE][+-]?\d+)?|-\d+)$`)
	monthOrYear = regexp.MustCompile(`^(0\d|1[0-2])\.(19|20)\d\d$`) // 11.2016 could be either
	yearRange   = regexp.MustCompile(`^\[(-?[\d.]+): *(-?[\d.]+)\]$`)
	timeOfDay   = regexp.MustCompile(`(?i)[T ]\d\d?:\d\d(:[\d.]+)? ?(Z|[AP]M|UTC|[+-]\d\d:?\d\d)?$`)
	dateDigits  = regexp.MustCompile(`^(\d{4})(\d\d)(\d\d)$`)
)

// ParseDate reads a calendar date or a decimal year:
//
//	2016-03-04, 2016/3/4, 20160304, 4-Mar-2016, March 4, 2016   a day
//	2016-03, 2016-03-XX, Mar-2016, 03/2016                      a month
//	2016, 2016-XX-XX                                            a year
//	2016.17, 2016.0, -3500                                      an instant
//	[-3600:-3400]                                               a range
//
// A time of day is ignored. 25/03/2016 is read too, but 03/04/2016 gives
// [ErrDayOrMonth].
func ParseDate(text string) (Date, error) {
	date, _, err := parseDate(text, unknownOrder)
	if err != nil {
		return Date{}, fmt.Errorf("seq: %w", err)
	}
	return date, nil
}

// parseDate also returns the order of day and month, if the text itself shows it.
func parseDate(text string, order dayOrder) (date Date, shown dayOrder, err error) {
	plain := timeOfDay.ReplaceAllString(strings.TrimSpace(text), "")
	switch ends := yearRange.FindStringSubmatch(plain); {
	case ends != nil:
		date, err = parseYears(ends[1], ends[2])
	case monthOrYear.MatchString(plain):
		err = errDateForm
	case decimalYear.MatchString(plain):
		plain = strings.Replace(plain, ",", ".", 1)
		date, err = parseYears(plain, plain)
	default:
		fields := strings.FieldsFunc(dateDigits.ReplaceAllString(plain, "$1-$2-$3"), func(c rune) bool { return strings.ContainsRune("-/._, ", c) })
		date, shown, err = parseCalendar(fields, order)
	}
	if err == nil && (date.Earliest < minYear || date.Earliest > maxYear || date.Latest > maxYear+1) {
		err = fmt.Errorf("it is not a year from %.0f to %d; count years of the calendar, not ages", minYear, maxYear)
	}
	if err != nil {
		return Date{}, shown, fmt.Errorf("the date %s: %w", textio.Quote(text), err)
	}
	return date, shown, nil
}

var errDateForm = errors.New("write it as 2016-03-04, 2016-03, 2016 or 2016.17")

func parseYears(from, to string) (Date, error) {
	earliest, err1 := strconv.ParseFloat(from, 64)
	latest, err2 := strconv.ParseFloat(to, 64)
	if err1 != nil || err2 != nil || earliest > latest {
		return Date{}, errDateForm
	}
	return Date{earliest, latest}, nil
}

func parseCalendar(fields []string, order dayOrder) (date Date, shown dayOrder, err error) {
	isYear := func(field string) bool { return len(field) == 4 && digits(field) > 0 }
	last := len(fields) - 1
	var year, month, day string
	switch {
	case last < 0 || last > 2:
		return date, shown, errDateForm
	case isYear(fields[0]):
		fields = append(fields, "XX", "XX")
		year, month, day = fields[0], fields[1], fields[2]
	case !isYear(fields[last]):
		return date, shown, errDateForm
	case last == 1:
		year, month, day = fields[1], fields[0], "XX"
	default:
		year, month, day = fields[2], fields[1], fields[0]
		first, second := digits(day), digits(month)
		switch {
		case first == 0 && monthNumber(day) > 0, unknownField(month): // Mar 4, or 03/XX
			order = monthFirst
		case first == 0 || second == 0 || first == second:
			order = dayFirst
		case first > 12:
			order, shown = dayFirst, dayFirst
		case second > 12:
			order, shown = monthFirst, monthFirst
		case order == unknownOrder:
			return date, shown, fmt.Errorf("%w; write it as YYYY-MM-DD", ErrDayOrMonth)
		}
		if order == monthFirst {
			month, day = day, month
		}
	}
	date, err = calendarDate(digits(year), month, day)
	return date, shown, err
}

func calendarDate(year int, month, day string) (Date, error) {
	if unknownField(month) && (unknownField(day) || digits(day) > 0) {
		return Date{float64(year), float64(year + 1)}, nil
	}
	m := monthNumber(month)
	first := time.Date(year, time.Month(m), 1, 0, 0, 0, 0, time.UTC)
	noon := time.Date(year, time.Month(m), digits(day), 12, 0, 0, 0, time.UTC)
	switch {
	case !unknownField(day) && strings.Trim(day, "0123456789") != "":
		return Date{}, errDateForm
	case m == 0:
		return Date{}, fmt.Errorf("there is no month %s", textio.Quote(month))
	case unknownField(day):
		return Date{DecimalYear(first), DecimalYear(first.AddDate(0, 1, 0))}, nil
	case noon.Day() != digits(day):
		return Date{}, fmt.Errorf("%v has no day %s", first.Month(), textio.Quote(day))
	}
	return Date{DecimalYear(noon), DecimalYear(noon)}, nil
}

func unknownField(field string) bool { return strings.Trim(field, "Xx?") == "" }

// digits returns the value of a field of digits, and otherwise 0.
func digits(field string) int {
	n, err := strconv.ParseUint(field, 10, 16)
	if err != nil {
		return 0
	}
	return int(n)
}

// monthNumber reads a number or an English name, and returns 0 for anything else.
func monthNumber(field string) int {
	for m := time.January; m <= time.December; m++ {
		if digits(field) == int(m) || len(field) >= 3 && strings.HasPrefix(strings.ToLower(m.String()), strings.ToLower(field)) {
			return int(m)
		}
	}
	return 0
}

func yearBounds(year int) (start time.Time, length time.Duration) {
	start = time.Date(year, time.January, 1, 0, 0, 0, 0, time.UTC)
	return start, start.AddDate(1, 0, 0).Sub(start)
}

// DecimalYear returns the year of t plus the share of it that has passed, in UTC.
func DecimalYear(t time.Time) float64 {
	start, length := yearBounds(t.UTC().Year())
	return float64(start.Year()) + float64(t.Sub(start))/float64(length)
}

// FormatYear writes a decimal year as the day that holds it, such as 2016-03-04.
// Outside the years 1 to 9999 it writes the year alone.
func FormatYear(decimal float64) string {
	year := math.Floor(decimal)
	if !(year >= 1 && year <= 9999) {
		return strconv.FormatFloat(year, 'f', 0, 64)
	}
	start, length := yearBounds(int(year))
	return start.Add(time.Duration((decimal - year) * float64(length))).Format(time.DateOnly)
}
