package cli

import (
	"time"

	"gonum.org/v1/plot"

	"github.com/ramus-phylo/ramus/seq"
)

// Calendar marks an axis of decimal years with years, months or days, as its
// range needs.
type Calendar struct{}

// Ticks implements [plot.Ticker].
func (Calendar) Ticks(low, high float64) []plot.Tick {
	const most = 7
	first, err := time.Parse(time.DateOnly, seq.FormatYear(low))
	if err != nil || high-low > most/2.0 {
		return ticks{whole: true}.Ticks(low, high)
	}
	months, days, layout := 0, int((high-low)*365/(most-1))+1, time.DateOnly
	if days > 14 {
		first, days, layout = first.AddDate(0, 0, 1-first.YearDay()), 0, "2006-01"
		for months = 1; 12%months != 0 || (high-low)*12 > float64(most*months); {
			months++
		}
	}
	var marks []plot.Tick
	for day := first; seq.DecimalYear(day) <= high; day = day.AddDate(0, months, days) {
		if at := seq.DecimalYear(day); at >= low {
			marks = append(marks, plot.Tick{Value: at, Label: day.Format(layout)})
		}
	}
	return marks
}
