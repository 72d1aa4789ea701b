package seq

import (
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// In the leap year 2016, March has the days 61 to 91.
var (
	march4  = Date{2016 + 63.5/366, 2016 + 63.5/366}
	march25 = Date{2016 + 84.5/366, 2016 + 84.5/366}
	march   = Date{2016 + 60.0/366, 2016 + 91.0/366}
	year    = Date{2016, 2017}
	nearly  = cmpopts.EquateApprox(0, 1e-9)
)

func TestParseDate(t *testing.T) {
	for want, texts := range map[Date][]string{
		march4:             {"2016-03-04", " 2016/3/4 ", "20160304", "2016.03.04", "04-Mar-2016", "March 4, 2016", "2016-03-04T10:00:00Z", "2016-03-04 00:00"},
		march25:            {"25/03/2016", "3/25/2016", "25.3.2016", "3/25/2016 12:00:00 AM"},
		march:              {"2016-03", "2016-03-XX", "Mar-2016", "03/2016", "XX/03/2016", "03/XX/2016"},
		year:               {"2016", "2016-XX-XX", "2016-xx", "2016-XX-15", "[2016:2017]"},
		{2016.25, 2016.25}: {"2016.25", "2016,25", "2.01625E+03"},
		{-3500, -3500}:     {"-3500", "-3500.0"},
	} {
		for _, text := range texts {
			if got, err := ParseDate(text); err != nil || !cmp.Equal(got, want, nearly) {
				t.Errorf("%q is %v, want %v; error %v", text, got, want, err)
			}
		}
	}
	for _, text := range []string{"", "?", "NA", "NaN", "16", "11.2016", "4/3/16", "2015-02-29", "2016-13", "2016-03-00", "42433", "5000.0", "2016-03-04-05", "[2017:2016]", "03/04/2016"} {
		if got, err := ParseDate(text); err == nil || errors.Is(err, ErrDayOrMonth) != (text == "03/04/2016") {
			t.Errorf("%q is %v, error %v", text, got, err)
		}
	}
}

func TestFormatYearUndoesParseDate(t *testing.T) {
	for _, text := range []string{"2016-01-01", "2016-02-29", "2015-12-31", "0850-07-01"} {
		if date, err := ParseDate(text); err != nil || FormatYear(date.Earliest) != text {
			t.Errorf("%s comes back as %s, error %v", text, FormatYear(date.Earliest), err)
		}
	}
	if got := FormatYear(-3499.5); got != "-3500" {
		t.Errorf("got %s", got)
	}
}

func TestDatesFromNames(t *testing.T) {
	got, err := DatesFromNames([]string{"a|KM1.2|2016-03-04", "b_2016-03", "A/New_York/1/2016", "c|25/03/2016", "d|04/03/2016", "e_2016_03_04", "f-2016-03-04"})
	if want := []Date{march4, march, year, march25, march4, march4, march4}; err != nil || !cmp.Equal(got, want, nearly) {
		t.Errorf("dates %v, error %v", got, err)
	}
	for name, want := range map[string]string{"sample_12": "does not end in a date", "a|2016-02-30": "no day", "a|03/04/2016": "day and month"} {
		if _, err := DatesFromNames([]string{"z|2016", name}); err == nil || !strings.Contains(err.Error(), name) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error %v", name, err)
		}
	}
}

var datedNames = []string{"oak", "red_ash", "elm"}

func TestReadDates(t *testing.T) {
	sample, err := os.ReadFile("testdata/metadata.tsv")
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{
		string(sample),
		"\ufeffTrees, by date\r\n\r\nName;Collection date\r\noak;04.03.2016\r\n;\r\nred ash;25.03.2016\r\nelm;Mar 2016\r\n",
		"DATE, place, id\n3/4/2016, \"Kent, UK\", oak\n3/25/2016,,red_ash\n2016-03,oak,elm\n3/4/2016,,oak\n",
		"yew\t2011\noak\t2016-03-04\nred_ash\t2016-03-25\nelm\t2016-03",
	} {
		if got, err := ReadDates(strings.NewReader(text), "", datedNames); err != nil || !cmp.Equal(got, []Date{march4, march25, march}, nearly) {
			t.Errorf("%q: dates %v, error %v", text, got, err)
		}
	}
}

func TestReadDatesRefusesByName(t *testing.T) {
	const start = "name,date\noak,2016\n"
	for text, want := range map[string]string{
		"":                                       "no header",
		"name,place\noak,Kent,UK\n":              "no header",
		"name,date_a,date_b\n":                   `both "date_a" and "date_b"`,
		start + "elm,\n":                         `no date for "red_ash", "elm"`,
		start + "elm,soon\nred_ash,2016\n":       `dates.csv: line 3: "elm": the date "soon"`,
		start + "elm,2016\nred_ash,03/04/2016\n": `line 4: "red_ash": the date "03/04/2016": the order of day and month`,
		start + "elm,13/04/2016\nred_ash,04/13/2016\n": `line 3: "elm": the order of day and month`,
		start + "elm,2016,25\nred_ash,2016\n":          `"elm": 3 cells`,
		start + "oak,2017\n":                           `line 3: "oak": duplicate name: line 2`,
		start + strings.Repeat(",", maxDateLine+1):     "too large",
	} {
		_, err := ReadDates(strings.NewReader(text), "dates.csv", datedNames)
		if parse := new(ParseError); !errors.As(err, &parse) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: error %v, want one with %s", text, err, want)
		}
	}
}

func FuzzReadDates(f *testing.F) {
	f.Add("strain\tdate\noak\t2016-03-XX\nred_ash\t[-50:3.5]\nelm\t4 Mar 2016\n")
	f.Add("oak;\"25/03/2016 10:00\"\nred ash;2016,5\nelm;20160304\n")
	f.Fuzz(func(t *testing.T, text string) {
		dates, _ := ReadDates(strings.NewReader(text), "", datedNames)
		fromName, _ := DatesFromNames([]string{text})
		for _, date := range append(dates, fromName...) {
			if !(date.Earliest <= date.Latest) || math.IsInf(date.Latest-date.Earliest, 0) {
				t.Errorf("the date %v", date)
			}
		}
	})
}

func TestSerialNumbersInNamesAreNoDates(t *testing.T) {
	for _, name := range []string{"s_1042", "A/Perth/0016", "NC_001802.1"} {
		if _, err := DatesFromNames([]string{"a|2014-06-01", name}); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: error %v, want one with the name", name, err)
		}
	}
	dates, err := DatesFromNames([]string{"a_1348-XX-XX", "b_1348.5", "A/Brevig/1/1918", "c_0.5"})
	if err != nil || fmt.Sprint(dates) != "[{1348 1349} {1348.5 1348.5} {1918 1919} {0.5 0.5}]" {
		t.Errorf("dates %v, error %v", dates, err)
	}
}

func TestAColumnOfMonthsIsNotIgnored(t *testing.T) {
	_, err := ReadDates(strings.NewReader("name,Year,Month\noak,2020,3\n"), "dates.csv", []string{"oak"})
	if err == nil || !strings.Contains(err.Error(), "join them") {
		t.Errorf("error %v, want one that asks for a single column", err)
	}
}
