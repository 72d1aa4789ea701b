package main

import (
	"fmt"
	"strings"
	"text/tabwriter"
)

// compare prints what each run cost, and its times as multiples of the first
// run's. With ramus first, a ratio says how many times as fast it is.
func (b *bench) compare(title string, results ...result) {
	rows := [][]string{{title, "CPU s", "wall s", "peak MB", "CPU ratio", "wall ratio", ""}}
	for _, r := range results {
		peak := "NA"
		if r.peakMB > 0 {
			peak = fmt.Sprintf("%.0f", r.peakMB)
		}
		rows = append(rows, []string{
			r.label, figure(r.cpu), figure(r.wall), peak,
			ratio(r.cpu, results[0].cpu), ratio(r.wall, results[0].wall), r.note,
		})
	}
	b.table(rows...)
}

// table prints rows, the header first, in aligned columns.
func (b *bench) table(rows ...[]string) {
	b.printf("\n")
	w := tabwriter.NewWriter(b.out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		_, _ = fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	_ = w.Flush()
}

// figure rounds to three digits, but never to an exponent for a large number.
func figure(x float64) string {
	if x >= 100 {
		return fmt.Sprintf("%.0f", x)
	}
	return fmt.Sprintf("%#.3g", x)
}

func ratio(x, base float64) string {
	if base <= 0 {
		return "NA"
	}
	return figure(x / base)
}
