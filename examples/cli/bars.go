package cli

import (
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg/draw"
)

// StackedBars returns a panel with a bar for each category, made of the series
// from the bottom up. Each series has a Y for every category; its X is not used.
// Values that are not finite and positive are left out.
func StackedBars(title, xLabel, yLabel string, categories []string, series ...Series) *plot.Plot {
	p := NewPlot(title, xLabel, yLabel)
	tops := make([]float64, len(categories))
	layers := make([]*plotter.Polygon, len(series))
	for i, s := range series {
		layers[i] = &plotter.Polygon{Color: Color(i), LineStyle: draw.LineStyle{Color: Color(i)}}
		for j, y := range s.Y {
			if y <= 0 || plotter.CheckFloats(y) != nil {
				continue
			}
			left, right, top := float64(j)-0.3, float64(j)+0.3, tops[j]+y
			layers[i].XYs = append(layers[i].XYs, plotter.XYs{{X: left, Y: tops[j]}, {X: right, Y: tops[j]}, {X: right, Y: top}, {X: left, Y: top}})
			tops[j] = top
		}
		p.Add(layers[i])
	}
	for i, s := range slices.Backward(series) {
		p.Legend.Add(s.Name, layers[i])
	}
	var marks plot.ConstantTicks
	for j, name := range categories {
		marks = append(marks, plot.Tick{Value: float64(j), Label: name})
	}
	p.X.Tick.Marker = marks
	p.X.Min, p.X.Max, p.Y.Min = -0.5, float64(len(categories))-0.5, 0
	p.Y.Max = slices.Max(append(tops, 0)) * (1 + 0.08*float64(len(series))) // room for the legend
	return p
}
