package main

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/pflag"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/em"
	"github.com/ramus-phylo/ramus/examples/cli"
	"github.com/ramus-phylo/ramus/seq"
)

var (
	exchangeRules = map[string]em.ExchangeRule{"fixed": em.FixedExchange, "scaled": em.ScaledExchange, "equal": em.EqualExchange, "kappa": em.KappaExchange, "codon": em.CodonExchange}
	freqRules     = map[string]em.FreqRule{"fixed": em.FixedFreqs, "f1x4": em.F1x4Freqs, "f3x4": em.F3x4Freqs}
)

func setupFit(flags *pflag.FlagSet) cli.Job {
	var c counting
	var opt em.CherryOptions
	rule := &opt.Fit.Constraint
	c.declare(flags)
	testPath := flags.String("test", "", "score the model on the families in `FILE` or folder")
	flags.IntVar(&opt.Rounds, "rounds", 0, "count and fit `N` times (default: 2, or 3 with ancestors)")
	flags.BoolVar(&opt.Fit.TKF91, "tkf91", false, "hold r at 0")
	flags.BoolVar(&opt.Fit.Conditional, "conditional", false, "maximize the conditional likelihood, as CherryML does, not the joint")
	flags.BoolVar(&opt.Fit.QuasiNewton, "quasi-newton", false, "take BFGS steps in place of EM steps")
	flags.IntVar(&opt.Components, "components", 1, "fit a mixture of `N` TKF models over the pairs")
	flags.IntVar(&opt.Classes, "classes", 1, "fit a mixture of `N` matrices over the sites; --method then defaults to ancestors")
	flags.IntVar(&opt.Starts, "starts", 4, "try `N` random starts for a mixture")
	exchange := cli.Choice(flags, "exchange", "`RULE` for exchangeabilities", "free", "scaled", "fixed", "equal", "kappa", "codon")
	freqs := cli.Choice(flags, "freqs", "`RULE` for frequencies", "free", "fixed", "f1x4", "f3x4")
	flags.BoolVar(&rule.SharedExchange, "share-exchange", false, "give a mixture one set of exchangeabilities")
	flags.BoolVar(&rule.ClassRates, "class-rates", false, "with --share-exchange, fit a rate for each class")
	flags.IntSliceVar(&rule.FreqBlocks, "freq-blocks", nil, "tie the classes' frequencies by `LABELS`, such as 0,0,1,1")
	flags.IntVar(&opt.Fit.MaxIter, "max-iter", 0, "stop a fit after `N` steps (default: 5000, or 500 for a mixture)")
	flags.Float64Var(&opt.Fit.Tol, "tol", 1e-4, "stop when `X` nats are left to gain; for a mixture, per pair or site")

	return func(ctx context.Context, r *cli.Run) (err error) {
		rule.Exchange, rule.Freqs = exchangeRules[*exchange], freqRules[*freqs]
		if err := opt.Validate(); err != nil {
			return cli.Usagef("%w", err)
		}
		opt.Fit.Progress = func(s em.Step) { r.Progress(s.Iteration, 0, "log-likelihood %.2f", s.LogLikelihood) }
		var files, test *em.FamilyFiles
		if opt.Count, err = c.options(r); err == nil {
			files, err = list(r, c.trees, r.Args...)
		}
		if !flags.Changed("method") {
			opt.Count.Method = "" // the default depends on --classes
		}
		if err == nil && *testPath != "" {
			test, err = listTest(ctx, r, c.trees, *testPath, opt.Count)
		}
		if err != nil {
			return advise(err)
		}

		var fit em.CherryResult
		var counts *em.CherryCounts
		if files.Reread = true; !files.AreCounts() {
			fit, err = em.FitCherries(ctx, files.Families(), opt)
		} else if test == nil && slices.ContainsFunc([]string{"model", "method", "rates", "trees", "fit-times", "inserts", "alphabet"}, flags.Changed) {
			return cli.Usagef("the counts are already made: give the flags for finding cherries to \"cherries count\"")
		} else if counts, err = files.Counts(); err == nil {
			fit, err = em.FitCherryCounts(ctx, counts, opt)
		}
		if cli.Failed(err) || fit.Iterations == 0 {
			return advise(err)
		}
		reportCounts(r, fit.Counts, counts == nil && opt.Count.Alphabet == nil && opt.Count.Model == nil)
		if reportFit(r, fit); err != nil || test == nil {
			return err
		}
		score, err := fit.Test(ctx, test.Families(), opt.Count)
		if err == nil {
			r.Summary(cli.Results{"test_log_likelihood": score.LogLikelihood, "test_start_log_likelihood": score.Start, "test_pairs": score.Pairs, "test_skipped_families": len(score.Skipped)})
			r.Printf("Test log-likelihood %.2f on %d pairs, %+.2f over the starting matrix.\n", score.LogLikelihood, score.Pairs, score.LogLikelihood-score.Start)
			for _, s := range score.Skipped {
				r.Printf("Bad test family skipped: %s\n", s.Reason)
			}
		}
		return advise(err)
	}
}

// listTest tries the test families at once, so that a bad one does not cost a fit.
func listTest(ctx context.Context, r *cli.Run, trees, path string, opt em.CountOptions) (*em.FamilyFiles, error) {
	test, err := list(r, trees, path)
	if err != nil {
		return nil, err
	}
	test.Reread, opt.Method, opt.Rates, opt.Checkpoint, opt.Resume = true, em.FastCherries, 1, nil, nil
	counts, err := em.CountCherries(ctx, test.Families(), opt)
	if err == nil && counts.Totals().Pairs == 0 {
		err = fmt.Errorf("%s holds no pair of aligned sequences to test on", path)
	}
	return test, err
}

func reportFit(r *cli.Run, fit em.CherryResult) {
	matrix, rates, classes := fit.Single.Subst(), fit.Single.Rates(), fit.Classes()
	r.Write("model.json", fit.WriteModel)
	if matrix.Alphabet().Equal(seq.Protein) {
		r.Write("model.dat", func(w io.Writer) error { return ctmc.WritePAML(w, matrix) })
		if len(classes) > 1 {
			r.Write("model.nex", fit.WriteNexus)
		}
	} else {
		r.Printf("The model is in model.json alone, since PAML's and IQ-TREE's model files are for proteins.\n")
	}
	var panels []cli.Matrix
	var listed []cli.Results
	r.Printf("%s, in events per substitution per site:\n  weight  rate    lambda     mu         r\n", fit.Single.Name())
	for k, c := range classes {
		title := "The learned matrix"
		if len(classes) > 1 {
			title = fmt.Sprintf("Class %d: weight %.2f, rate %.2f", k+1, c.Weight, c.Matrix.MeanRate())
		}
		panels = append(panels, cli.Matrix{Title: title, Model: c.Matrix})
		listed = append(listed, cli.Results{"weight": c.Weight, "rate": c.Matrix.MeanRate(), "lambda": c.Rates.Lambda, "mu": c.Rates.Mu, "r": c.Rates.R})
		r.Printf("  %-7.3f %-7.3f %-10.4g %-10.4g %.4g\n", c.Weight, c.Matrix.MeanRate(), c.Rates.Lambda, c.Rates.Mu, c.Rates.R)
	}
	r.HeatMaps("matrix.svg", panels...)
	r.Summary(cli.Results{
		"lambda": rates.Lambda, "mu": rates.Mu, "r": rates.R, "classes": listed, "stretch": fit.Stretch,
		"log_likelihood": fit.LogLikelihood, "iterations": fit.Iterations, "converged": fit.Converged,
	})
	r.Printf("%s after %d steps, at log-likelihood %.2f.\n", map[bool]string{true: "Converged", false: "Not converged"}[fit.Converged], fit.Iterations, fit.LogLikelihood)
}
