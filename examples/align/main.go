// Align makes a multiple alignment of proteins or DNA.
//
//	align --demo
//	align family.fa
//
// It calls [indel.Align], and writes the alignment and a confidence for each of
// its columns. See docs/align.md.
package main

import (
	"context"
	"embed"
	"fmt"
	"io"
	"math"

	"github.com/spf13/pflag"
	"gonum.org/v1/gonum/stat"

	"github.com/ramus-phylo/ramus/examples/cli"
	"github.com/ramus-phylo/ramus/indel"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tkf"
)

//go:embed demo.fa
var demo embed.FS

var program = cli.Program{
	Name: "align",
	About: `Align a family of proteins or DNA sequences, with a confidence for each column.
Gaps in the input are ignored. The demo's proteins were simulated under TKF92.`,
	Example:   "align family.fa\nalign --method fsa --model tkftrain-out/model.json family.fa",
	Inputs:    "FILE",
	Outputs:   []string{"alignment.fa", "confidence.tsv", "confidence.svg"},
	Demo:      []string{"demo.fa"},
	DemoFiles: demo,
	Sequences: true,
	Setup:     setup,
}

func main() { program.Main() }

func setup(flags *pflag.FlagSet) cli.Job {
	method := cli.Choice(flags, "method", "the `METHOD`; fsa is sequence annealing", "accurate", "fsa")
	model := flags.String("model", "", "align under the TKF or MixDom model in `FILE`, a model.json from tkftrain or cherries")
	which := cli.Choice(flags, "pairs", "`WHICH` pairs of sequences to compare", "auto", "all", "sample")
	gapFactor := flags.Float64("gap-factor", 1, "for fsa: with --refine 0, a larger `G` leaves more doubtful residues unaligned")
	refine := flags.Int("refine", 3, "take sequences out and join them again for `N` rounds")

	return func(ctx context.Context, r *cli.Run) (err error) {
		opt := indel.AlignOptions{Method: indel.AlignMethod(*method), Pairs: indel.AlignPairs(*which), Refine: *refine, Seed: r.Seed, Threads: r.Threads}
		switch {
		case *refine < 0 || !(*gapFactor >= 0):
			return cli.Usagef("--refine and --gap-factor must be 0 or more")
		case opt.Method == indel.AlignFSA:
			opt.GapFactor = gapFactor
		case flags.Changed("gap-factor"):
			return cli.Usagef("--gap-factor needs --method fsa")
		}
		if *refine == 0 {
			opt.Refine = -1
		}
		if *model != "" {
			if opt.Model, err = cli.Read(r, *model, tkf.ReadSimulator); err != nil {
				return err
			}
			opt.Alphabet = opt.Model.Alphabet()
		}
		r.ReadOptions.AllowDuplicates = true // no row is looked up by name
		family, err := r.ReadFamily(r.Args[0])
		if err != nil {
			return err
		}
		if opt.Alphabet, err = r.Alphabet(opt.Alphabet, family); err != nil {
			return err
		}
		if opt.Model != nil && !flags.Changed("alphabet") {
			opt.Alphabet = nil // so that Align checks the sequences against the model
		}

		opt.Progress = func(step indel.Step) { r.Progress(step.Done, step.Total, "%s", step.Stage) }
		aligned, err := indel.Align(ctx, family.Rows, opt)
		if cli.Failed(err) {
			return fmt.Errorf("%s: %w", cli.InputName(r.Args[0]), err)
		}
		if len(aligned.Alignment.Rows) > 0 {
			r.Write("alignment.fa", func(w io.Writer) error { return seq.WriteFASTA(w, aligned.Alignment.Rows) })
			report(r, aligned, *method)
		}
		return err
	}
}

func report(r *cli.Run, a indel.AlignResult, method string) {
	rows := a.Alignment.Rows
	residues := make([]float64, len(a.Confidence))
	for _, row := range rows {
		for c, letter := range []byte(row.Letters) {
			if letter != '-' {
				residues[c]++
			}
		}
	}
	table, sure := r.Table("confidence.tsv", "column", "residues", "confidence"), 0
	for c, confidence := range a.Confidence {
		table.Row(c+1, int(residues[c]), math.Round(confidence*1e4)/1e4)
		if confidence >= 0.9 {
			sure++
		}
	}
	plot := cli.Lines("Confidence", "column", "expected share of correct pairs and gaps", cli.Series{Y: a.Confidence})
	plot.Y.Min, plot.Y.Max = 0, 1
	r.Plot("confidence.svg", plot)

	model := "BLOSUM62"
	if a.Model != nil {
		model = a.Model.Name()
	}
	if plain, ok := a.Model.(*tkf.Model); ok {
		model += " and " + plain.Subst().Name()
	}
	strays := []string{}
	for _, k := range a.Strays {
		strays = append(strays, rows[k].Name)
	}
	mean, all := stat.Mean(a.Confidence, residues), a.Distinct*(a.Distinct-1)/2
	r.Summary(cli.Results{
		"method": method, "model": model, "sequences": len(rows), "distinct_sequences": a.Distinct,
		"pairs": a.Pairs, "sampled": a.Pairs < all, "columns": len(residues), "mean_confidence": mean, "strays": strays,
	})
	r.Printf("Aligned by the %s method, with %s.\n", method, model)
	r.Printf("  sequences   %d (%d distinct)\n", len(rows), a.Distinct)
	r.Printf("  pairs       %d compared, of %d\n", a.Pairs, all)
	r.Printf("  columns     %d (%d with a confidence of 0.9 or more)\n", len(residues), sure)
	r.Printf("  confidence  %.3f for the average residue\n", mean)
	if warning := a.StrayWarning(); warning != "" {
		r.Notef("Warning: %s", warning)
	}
	for _, row := range rows {
		if row.Ungapped().Letters == "" {
			r.Notef("Warning: %q is empty, so its row is all gaps.", row.Name)
		}
	}
}
