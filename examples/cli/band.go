package cli

import (
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg/draw"
)

// A BandPoint is an estimate and its interval at one place. All three are positive.
type BandPoint struct{ X, Lower, Middle, Upper float64 }

// LogBand returns a panel with a line inside a shaded band, on a logarithmic
// vertical axis. There must be at least two points.
func LogBand(title, xLabel, yLabel string, points []BandPoint) *plot.Plot {
	var lower, middle, upper plotter.XYs
	for _, at := range points {
		lower = append(lower, plotter.XY{X: at.X, Y: math.Log10(at.Lower)})
		middle = append(middle, plotter.XY{X: at.X, Y: math.Log10(at.Middle)})
		upper = append(upper, plotter.XY{X: at.X, Y: math.Log10(at.Upper)})
	}
	slices.Reverse(upper)
	shade := Color(0)
	shade.A = 60

	p := NewPlot(title, xLabel, yLabel)
	p.Add(&plotter.Polygon{XYs: []plotter.XYs{append(lower, upper...)}, Color: shade})
	p.Add(&plotter.Line{XYs: middle, LineStyle: draw.LineStyle{Color: Color(0), Width: 1.5}})
	margin := max(0.05, (1-(p.Y.Max-p.Y.Min))/2) // a decade at least, so that it has labels
	p.Y.Min, p.Y.Max, p.Y.Tick.Marker = p.Y.Min-margin, p.Y.Max+margin, plot.TickerFunc(decades)
	return p
}

// decades marks an axis of base-10 logarithms with the numbers themselves.
func decades(low, high float64) []plot.Tick {
	digits := []float64{1}
	if high-low < 3 {
		digits = []float64{1, 2, 5}
	}
	step := math.Ceil((high - low) / 10)
	var marks []plot.Tick
	for power := step * math.Floor(low/step); power <= high; power += step {
		for _, digit := range digits {
			x := digit * math.Pow(10, power)
			if at := math.Log10(x); at >= low && at <= high {
				marks = append(marks, plot.Tick{Value: at, Label: strconv.FormatFloat(x, 'g', 6, 64)})
			}
		}
	}
	return marks
}
