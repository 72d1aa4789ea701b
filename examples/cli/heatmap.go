package cli

import (
	"fmt"
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/seq"
)

// A Matrix is one panel of [Run.HeatMaps].
type Matrix struct {
	Title string
	Model *ctmc.Model
}

// The colors of a heat map span these powers of ten.
const heatLow, heatHigh = -2.0, 1.5

// HeatMaps makes the SVG file name with a panel for each of one or more rate
// matrices of one alphabet: its exchangeabilities at a mean rate of 1, on a
// common logarithmic scale, above a bar for each frequency.
func (r *Run) HeatMaps(name string, panels ...Matrix) {
	const margin, bars, legend = 34, 44, 60
	n := vg.Length(panels[0].Model.Size())
	cell := min(40, max(8, 300/n))
	width, height := n*cell+2*margin, n*cell+bars+2*margin+22
	columns := int(math.Ceil(math.Sqrt(float64(len(panels)))))
	rows := (len(panels) + columns - 1) / columns
	commonest := 0.0
	for _, p := range panels {
		commonest = max(commonest, slices.Max(p.Model.Freqs()))
	}
	r.Draw(name, max(width*vg.Length(columns), 300), height*vg.Length(rows)+legend, func(c draw.Canvas) {
		for k, p := range panels {
			corner := vg.Point{X: width*vg.Length(k%columns) + margin + 10, Y: c.Max.Y - height*vg.Length(k/columns) - margin - 10}
			label(c, corner.Add(vg.Point{X: n * cell / 2, Y: margin - 4}), 12, p.Title)
			drawMatrix(c, corner, cell, p.Model.Normalized())
			floor := corner.Y - n*cell - bars - 18
			for i, f := range p.Model.Freqs() {
				fill(c, vg.Point{X: corner.X + (vg.Length(i)+0.15)*cell, Y: floor}, 0.7*cell, bars*vg.Length(f/commonest), Color(0))
			}
			label(c, vg.Point{X: corner.X + n*cell/2, Y: floor - 10}, 9, fmt.Sprintf("frequencies; the largest is %.3g", slices.Max(p.Model.Freqs())))
		}
		drawHeatLegend(c, vg.Point{X: c.Center().X, Y: legend / 2})
	})
}

// drawMatrix draws down and to the right of the corner.
func drawMatrix(c draw.Canvas, corner vg.Point, cell vg.Length, m *ctmc.Model) {
	at := func(row, column float64) vg.Point {
		return corner.Add(vg.Point{X: vg.Length(column) * cell, Y: -vg.Length(row) * cell})
	}
	a, exchange := m.Alphabet(), m.Exchange()
	for i := range m.Size() {
		letters, size := a.Decode([]seq.Symbol{seq.Symbol(i)}), min(10, 0.9*cell/vg.Length(a.Width())*1.2)
		label(c, at(float64(i)+0.5, 0).Sub(vg.Point{X: 9}), size, letters)
		label(c, at(0, float64(i)+0.5).Add(vg.Point{Y: 8}), size, letters)
		label(c, at(float64(m.Size()), float64(i)+0.5).Sub(vg.Point{Y: 8}), size, letters)
		for j := i + 1; j < m.Size(); j++ {
			shade := heat(math.Log10(exchange[0]))
			fill(c, at(float64(i+1), float64(j)), cell, cell, shade)
			fill(c, at(float64(j+1), float64(i)), cell, cell, shade)
			exchange = exchange[1:]
		}
	}
}

func drawHeatLegend(c draw.Canvas, center vg.Point) {
	const steps, step = 35, 6
	left := center.X - steps*step/2
	for i := range steps {
		fill(c, vg.Point{X: left + vg.Length(i*step), Y: center.Y}, step+0.5, 10, heat(heatLow+(heatHigh-heatLow)*(float64(i)+0.5)/steps))
	}
	for power := heatLow; power <= heatHigh; power++ {
		x := left + steps*step*vg.Length((power-heatLow)/(heatHigh-heatLow))
		label(c, vg.Point{X: x, Y: center.Y - 8}, 9, fmt.Sprint(math.Pow(10, power)))
	}
	label(c, center.Add(vg.Point{Y: 19}), 10, "exchangeability")
}

// heat runs from pale yellow through red to dark purple, and so reads in gray too.
func heat(power float64) color.Color {
	stops := [...][3]float64{{255, 250, 215}, {250, 190, 90}, {220, 85, 55}, {130, 30, 105}, {30, 10, 60}}
	x := max(0, min((power-heatLow)/(heatHigh-heatLow), 0.999)) * float64(len(stops)-1)
	from, to, share := stops[int(x)], stops[int(x)+1], x-math.Floor(x)
	mix := func(i int) uint8 { return uint8(from[i] + share*(to[i]-from[i])) }
	return color.NRGBA{R: mix(0), G: mix(1), B: mix(2), A: 255}
}

func fill(c draw.Canvas, lowerLeft vg.Point, width, height vg.Length, shade color.Color) {
	c.SetColor(shade)
	c.Fill(vg.Rectangle{Min: lowerLeft, Max: lowerLeft.Add(vg.Point{X: width, Y: height})}.Path())
}

func label(c draw.Canvas, center vg.Point, size vg.Length, text string) {
	style := draw.TextStyle{Color: color.Black, Font: Font(size), XAlign: draw.XCenter, YAlign: draw.YCenter, Handler: plot.DefaultTextHandler}
	c.FillText(style, center, text)
}
