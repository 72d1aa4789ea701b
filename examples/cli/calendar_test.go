package cli

import (
	"strings"
	"testing"
)

func TestCalendarTicks(t *testing.T) {
	for want, years := range map[string][2]float64{
		"2014-03 2014-04 2014-05 2014-06":         {2014.15, 2014.46},
		"2015-01 2015-07 2016-01 2016-07 2017-01": {2014.6, 2017.2},
		"2014-01-02 2014-01-03 2014-01-04":        {2014.001, 2014.01},
		"-4000 -2000 0 2000":                      {-5500, 2020},
	} {
		var labels []string
		for _, tick := range (Calendar{}).Ticks(years[0], years[1]) {
			labels = append(labels, tick.Label)
		}
		if got := strings.Join(labels, " "); got != want {
			t.Errorf("%v: ticks %s, want %s", years, got, want)
		}
	}
}
