// Tkftrain learns insertion and deletion rates from families of sequences.
//
//	tkftrain --demo
//	tkftrain --test held-out.sto families.sto.gz
//
// It picks close pairs in each family with [em.PickPairs], and fits a TKF model
// to them with [em.BaumWelch].
package main

import (
	"cmp"
	"context"
	"embed"
	"io"

	"github.com/spf13/pflag"
	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/em"
	"github.com/ramus-phylo/ramus/examples/cli"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tkf"
)

//go:embed demo.sto.gz
var demo embed.FS

var program = cli.Program{
	Name: "tkftrain",
	About: `Learn insertion and deletion rates from families of related sequences.
A Stockholm record or a FASTA file is one family, aligned or not. The demo's
families were simulated with lambda 0.0392, mu 0.04 and r 0.6.`,
	Example:   "tkftrain --test held-out.sto families.sto.gz\ntkftrain --model tkf91 --subst GTR --fit-subst genes/",
	Inputs:    "FILE|DIR...",
	Outputs:   []string{"model.json", "pairs.tsv", "convergence.svg"},
	Demo:      []string{"demo.sto.gz"},
	DemoFiles: demo,
	Sequences: true,
	Setup:     setup,
}

func main() { program.Main() }

type settings struct {
	model       *string
	subst, test string
	fitSubst    bool
	pick        em.PickOptions
	fit         em.BaumWelchOptions
}

func setup(flags *pflag.FlagSet) cli.Job {
	var s settings
	s.model = cli.Choice(flags, "model", "the indel `MODEL`", "tkf92", "tkf91")
	flags.StringVar(&s.subst, "subst", "", "substitution model: a `NAME` such as WAG or GTR, or FILE.dat (default: LG held, or HKY85 fitted)")
	flags.BoolVar(&s.fitSubst, "fit-subst", false, "refit all of a published or stored matrix; HKY85, GTR and the like are always fitted")
	flags.StringVar(&s.test, "test", "", "score the fitted model on the families in `FILE`")
	flags.IntVar(&s.pick.MaxPairs, "max-pairs", 100, "take at most `N` pairs from a family")
	flags.IntVar(&s.fit.MaxIter, "max-iter", 500, "stop after `N` passes over the pairs")
	flags.Float64Var(&s.fit.Tol, "tol", 1e-6, "stop when less than `X` nats a pair are left to gain")
	return s.run
}

func (s *settings) run(ctx context.Context, r *cli.Run) (err error) {
	if s.pick.MaxPairs < 1 || s.fit.MaxIter < 1 || !(s.fit.Tol > 0) {
		return cli.Usagef("--max-pairs, --max-iter and --tol must be positive")
	}
	s.fit.TKF91, s.fit.Threads, s.pick.Threads = *s.model == "tkf91", r.Threads, r.Threads
	r.ReadOptions.AllowDuplicates = true // no row is looked up by name
	if s.pick.Alphabet, err = r.KnownAlphabet(s.subst); err != nil {
		return err
	}
	train, err := s.read(ctx, r, r.Args...)
	if err != nil {
		return err
	}
	r.NoteAlphabet(train.Alphabet, s.pick.Alphabet == nil)
	s.pick.Alphabet = train.Alphabet
	var test em.Picked
	if s.test != "" {
		if test, err = s.read(ctx, r, s.test); err != nil {
			return err
		}
	}
	subst, err := s.startSubst(r, train)
	if err != nil {
		return err
	}

	var curve cli.Series
	s.fit.Progress = func(step em.Step) {
		curve.X, curve.Y = append(curve.X, float64(step.Iteration)), append(curve.Y, step.Objective)
		r.Progress(step.Iteration, 0, "log-likelihood %.2f", step.LogLikelihood)
	}
	fit, err := em.BaumWelch(ctx, subst, train.Pairs, s.fit)
	if cli.Failed(err) || fit.Iterations == 0 {
		return err
	}
	report(r, fit, train)
	r.Write("model.json", func(w io.Writer) error { return tkf.WriteModel(w, fit.Model) })
	r.Plot("convergence.svg", cli.Lines("Convergence", "passes over the pairs", "log-likelihood + log prior", curve))
	if err != nil || s.test == "" {
		return err
	}

	scores, err := em.Score(ctx, fit.Model, test.Pairs, em.ScoreOptions{Threads: r.Threads})
	if err != nil {
		return err
	}
	r.Summary(cli.Results{"test_log_likelihood": floats.Sum(scores), "test_pairs": len(scores)})
	r.Printf("Test log-likelihood %.2f on %d pairs.\n", floats.Sum(scores), len(scores))
	return nil
}

func (s *settings) read(ctx context.Context, r *cli.Run, paths ...string) (em.Picked, error) {
	picked, err := em.PickPairs(ctx, r.Families(paths...), s.pick)
	for _, name := range picked.Skipped {
		r.Notef("Skipped family %q, which has only one sequence.", name)
	}
	return picked, err
}

// startSubst returns the substitution model, and sets what of it is fitted.
func (s *settings) startSubst(r *cli.Run, train em.Picked) (*ctmc.Model, error) {
	defaults := map[*seq.Alphabet]string{seq.Protein: "LG", seq.DNA: "HKY85", seq.Binary: "F81"}
	subst, constraint, err := em.StartSubst(cmp.Or(s.subst, defaults[train.Alphabet], "GY94"), train.Alphabet, train.Composition())
	if err != nil {
		return nil, err
	}
	r.NoteInput(s.subst)
	switch {
	case constraint.Exchange != em.ScaledExchange || constraint.Freqs != em.FixedFreqs:
		s.fit.FitSubst = &constraint
	case s.fitSubst:
		s.fit.FitSubst, subst = &em.Constraint{}, subst.WithName("GTR")
	}
	return subst, nil
}

func report(r *cli.Run, fit em.Result[*tkf.Model], train em.Picked) {
	table := r.Table("pairs.tsv", "family", "x", "y", "x_length", "y_length", "time")
	for _, p := range train.Pairs {
		table.Row(p.Family, p.XName, p.YName, len(p.X), len(p.Y), p.Time)
	}
	m, rates := fit.Model, fit.Model.Rates()
	r.Summary(cli.Results{
		"model": m.Name(), "substitution_model": m.Subst().Name(),
		"lambda": rates.Lambda, "mu": rates.Mu, "r": rates.R,
		"families": train.Families, "skipped_families": len(train.Skipped), "pairs": len(train.Pairs),
		"iterations": fit.Iterations, "converged": fit.Converged, "log_likelihood": fit.LogLikelihood,
	})
	r.Printf("%s with %s, from %d pairs in %d families:\n", m.Name(), m.Subst().Name(), len(train.Pairs), train.Families)
	r.Printf("  lambda  %-10.4g insertions per link per unit time\n", rates.Lambda)
	r.Printf("  mu      %-10.4g deletions per link per unit time\n", rates.Mu)
	r.Printf("  r       %-10.4g mean fragment length %.2f\n", rates.R, 1/(1-rates.R))
	if fit.Converged {
		r.Printf("Converged after %d passes, at log-likelihood %.2f.\n", fit.Iterations, fit.LogLikelihood)
	} else {
		r.Printf("Not converged after %d passes, at log-likelihood %.2f.\n", fit.Iterations, fit.LogLikelihood)
	}
}
