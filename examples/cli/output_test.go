package cli_test

import (
	"context"
	"encoding/csv"
	"encoding/xml"
	"errors"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ramus-phylo/ramus/examples/cli"
	"github.com/ramus-phylo/ramus/examples/cli/clitest"
	"gonum.org/v1/plot"
	"pgregory.net/rapid"
)

func table(t *testing.T, header []string, rows ...[]any) clitest.Outcome {
	t.Helper()
	return clitest.Run(t, doing(func(_ context.Context, r *cli.Run) error {
		table := r.Table("rows.tsv", header...)
		for _, row := range rows {
			table.Row(row...)
		}
		return nil
	}))
}

func TestTableCells(t *testing.T) {
	got := table(t, []string{"@a", "b", "c"},
		[]any{"-1", -1, -1e-7}, []any{nil, []float64{math.NaN(), math.Inf(-1)}}, []any{`="x"`, "a\tb", true},
	).Want(0).File("rows.tsv")
	if want := "'@a\tb\tc\n'-1\t-1\t-1e-07\nNA\tNA\t-Inf\n\"'=\"\"x\"\"\"\t\"a\tb\"\ttrue\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	table(t, []string{"a", "b"}, []any{1}).Want(1, "1 cells for 2 columns")
}

func TestTableReadsBack(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		name := rapid.StringMatching(`[a-z"\t\n ][=a-z"\t\n é]*`).Draw(rt, "name")
		x := rapid.Float64().Draw(rt, "x")
		r := csv.NewReader(strings.NewReader(table(t, []string{"name", "x"}, []any{name, x}).File("rows.tsv")))
		r.Comma = '\t'
		rows, err := r.ReadAll()
		if err != nil {
			rt.Fatal(err)
		}
		if y, _ := strconv.ParseFloat(rows[1][1], 64); rows[1][0] != name || y != x {
			rt.Fatalf("read %q", rows)
		}
	})
}

// plotTexts returns the texts of a plot, which must be well-formed XML.
func plotTexts(t *testing.T, panels ...*plot.Plot) []string {
	t.Helper()
	svg := clitest.Run(t, doing(func(_ context.Context, r *cli.Run) error {
		r.Plot("plot.svg", panels...)
		return nil
	})).Want(0).File("plot.svg")
	if strings.Contains(svg, "NaN") {
		t.Error("the plot holds NaN")
	}
	var texts []string
	for d := xml.NewDecoder(strings.NewReader(svg)); ; {
		token, err := d.Token()
		if errors.Is(err, io.EOF) {
			return texts
		} else if err != nil {
			t.Fatal(err)
		}
		if text, ok := token.(xml.CharData); ok {
			texts = append(texts, string(text))
		}
	}
}

func TestPlot(t *testing.T) {
	texts := plotTexts(t,
		cli.Lines("<svg>&\x01", "x", "y", cli.Series{Name: "$a'b$", Y: []float64{1, math.NaN(), math.Inf(1), 2}}),
		cli.Lines("narrow", "x", "y", cli.Series{Y: []float64{-525106.62, -525106.58}}),
		cli.Lines("empty", "x", "y", cli.Series{Name: "none"}),
		cli.Lines("one point", "x", "y", cli.Series{X: []float64{0.5}, Y: []float64{0}}),
		cli.Lines("flat", "x", "y", cli.Series{Y: []float64{1e30, 1e30}}),
	)
	for _, want := range []string{"<svg>&\ufffd", "$a'b$", "-525106.60", "empty", "flat"} {
		if !slices.Contains(texts, want) {
			t.Errorf("%q is not among %q", want, texts)
		}
	}
}

func BenchmarkPlot(b *testing.B) {
	y := make([]float64, 50)
	for i := range y {
		y[i] = -1 / float64(i+1)
	}
	p := doing(func(_ context.Context, r *cli.Run) error {
		r.Plot("plot.svg", cli.Lines("one", "x", "y", cli.Series{Y: y}), cli.Lines("two", "x", "y", cli.Series{Y: y}))
		return nil
	})
	for b.Loop() {
		clitest.Run(b, p).Want(0)
	}
}
