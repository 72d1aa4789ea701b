package cli

import (
	"image/color"
	"io"
	"math"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// Font returns the typeface of the plots at a size in points.
func Font(size font.Length) font.Font {
	return font.Font{Typeface: "Liberation", Variant: "Sans", Size: size}
}

// Color returns the i'th color of Okabe and Ito's palette, which readers with
// color blindness can tell apart. It repeats after eight.
func Color(i int) color.NRGBA {
	rgb := [...]uint32{0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9, 0x000000, 0xf0e442}[i%8]
	return color.NRGBA{R: uint8(rgb >> 16), G: uint8(rgb >> 8), B: uint8(rgb), A: 255}
}

// NewPlot returns an empty panel in the common style.
func NewPlot(title, xLabel, yLabel string) *plot.Plot {
	p := plot.New()
	p.Title.Text, p.X.Label.Text, p.Y.Label.Text = title, xLabel, yLabel
	p.Title.TextStyle.Font, p.Title.Padding = Font(12), 6
	p.Legend.TextStyle.Font, p.Legend.Top, p.Legend.Padding = Font(9), true, 2
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		axis.Label.TextStyle.Font, axis.Label.Padding = Font(10), 4
		axis.Tick.Label.Font, axis.Tick.Length = Font(9), 4
		axis.Tick.Marker = ticks{}
	}
	return p
}

// A Series is one line of a panel.
type Series struct {
	Name string    // for the legend, if not empty
	X, Y []float64 // a nil X stands for 1, 2, 3, ...
}

// Lines returns a panel with a line for each series. Points that are not finite
// are left out.
func Lines(title, xLabel, yLabel string, series ...Series) *plot.Plot {
	p := NewPlot(title, xLabel, yLabel)
	p.X.Tick.Marker = ticks{whole: true}
	named := 0
	for i, s := range series {
		line := &plotter.Line{LineStyle: draw.LineStyle{Color: Color(i), Width: 1.5}}
		for j, y := range s.Y {
			x := float64(j + 1)
			if s.X != nil {
				x = s.X[j]
			}
			if plotter.CheckFloats(x, y) != nil {
				continue
			}
			line.XYs = append(line.XYs, plotter.XY{X: x, Y: y})
			if x != math.Trunc(x) {
				p.X.Tick.Marker = ticks{}
			}
		}
		p.Add(line)
		if len(line.XYs) == 1 {
			p.Add(&plotter.Scatter{XYs: line.XYs, GlyphStyle: draw.GlyphStyle{Color: Color(i), Radius: 2, Shape: draw.CircleGlyph{}}})
		}
		if s.Name != "" {
			p.Legend.Add(s.Name, line)
			named++
		}
	}
	p.Y.Max += (p.Y.Max - p.Y.Min) * min(0.1*float64(named), 1) // room for the legend
	if math.IsNaN(p.Y.Max) {
		p.Y.Max = math.Inf(-1) // there are no points
	}
	return p
}

// Plot makes the SVG file name from panels, one above another, or in two
// columns if there are more than three.
func (r *Run) Plot(name string, panels ...*plot.Plot) {
	columns := 1
	if len(panels) > 3 {
		columns = 2
	}
	grid := make([][]*plot.Plot, (len(panels)+columns-1)/columns)
	for i := range grid {
		grid[i] = make([]*plot.Plot, columns)
		copy(grid[i], panels[i*columns:])
	}
	tiles := draw.Tiles{Rows: len(grid), Cols: columns, PadX: 18, PadY: 12, PadTop: 8, PadBottom: 8, PadLeft: 8, PadRight: 14}
	r.Draw(name, vg.Length(160+320*columns), vg.Length(110+190*len(grid)), func(c draw.Canvas) {
		cells := plot.Align(grid, tiles, c)
		for i, p := range panels {
			p.Draw(cells[i/columns][i%columns])
		}
	})
}

// Draw makes the SVG file name from a drawing of the given size in points, on
// white. Whatever text it holds stays text.
func (r *Run) Draw(name string, width, height vg.Length, paint func(draw.Canvas)) {
	r.Write(name, func(w io.Writer) error {
		svg := vgsvg.New(width, height)
		c := draw.New(svg)
		c.SetColor(color.White)
		c.Fill(c.Path())
		paint(c)
		var text strings.Builder
		if _, err := svg.WriteTo(&text); err != nil {
			return err
		}
		// Arial has the same widths, and few readers have Liberation Sans.
		const family = `"font-family:Liberation Sans`
		_, err := io.WriteString(w, strings.ReplaceAll(strings.Map(legalXML, text.String()), family, family+",Arial,sans-serif"))
		return err
	})
}

// legalXML replaces the characters that XML cannot hold, even escaped.
func legalXML(c rune) rune {
	if c < ' ' && c != '\t' && c != '\n' || c == 0xfffe || c == 0xffff {
		return '\ufffd'
	}
	return c
}
