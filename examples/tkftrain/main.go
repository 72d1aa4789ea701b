// Tkftrain learns insertion and deletion rates from families of sequences.
//
//	tkftrain --demo
//	tkftrain --test held-out.sto families.sto.gz
//	tkftrain --model mixdom families.sto.gz
//
// It picks close pairs in each family with [em.PickPairs], and fits a TKF model
// to them with [svi.Train].
package main

import (
	"context"
	"embed"
	"fmt"
	"math"

	"github.com/spf13/pflag"
	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/em"
	"github.com/ramus-phylo/ramus/examples/cli"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/svi"
)

//go:embed demo.sto.gz
var demo embed.FS

var program = cli.Program{
	Name: "tkftrain",
	About: `Learn insertion and deletion rates from families of related sequences.
A Stockholm record or a FASTA file is one family, aligned or not. The demo's
families were simulated with lambda 0.098, mu 0.1 and r 0.6.`,
	Example: `tkftrain --test held-out.sto families.sto.gz
tkftrain --model tkf91 --subst GTR --fit-subst genes/
tkftrain --model mixdom --init cherries-out/model.json families.sto.gz
tkftrain --trees trees/ alignments/`,
	Inputs:    "FILE|DIR...",
	InputFlag: "trees",
	Outputs:   []string{"model.json", "pairs.tsv", "convergence.svg", "diagnostics.tsv", "diagnostics.svg"},
	Demo:      []string{"demo.sto.gz"},
	DemoFiles: demo,
	Sequences: true,
	Resumable: true,
	Setup:     setup,
}

func main() { program.Main() }

type settings struct {
	flags                       *pflag.FlagSet
	model, method, histories    *string
	init, test, validate, trees string
	pick                        em.PickOptions
	train                       svi.TrainOptions
}

func setup(flags *pflag.FlagSet) cli.Job {
	s := settings{flags: flags}
	s.model = cli.Choice(flags, "model", "the indel `MODEL`; --init may bring another", "tkf92", "tkf91", "mixture", "mixdom")
	flags.IntVar(&s.train.Components, "components", 0, "give a mixture `N` components (default 3)")
	flags.IntVar(&s.train.Size.Domains, "domains", 0, "give mixdom `N` domain types (default 3)")
	flags.IntVar(&s.train.Size.Fragments, "fragments", 0, "give mixdom `N` fragment types (default 2)")
	flags.IntVar(&s.train.Size.Classes, "classes", 0, "give mixdom `N` site classes (default 6)")
	flags.StringVar(&s.init, "init", "", "start from the model in `FILE`, such as the model.json of an earlier fit")
	flags.StringVar(&s.train.Subst, "subst", "", "substitution model: a `NAME` such as WAG or GTR, or FILE.dat (default: LG held, or HKY85 fitted)")
	flags.BoolVar(&s.train.FitSubst, "fit-subst", false, "refit all of a published or stored matrix; HKY85, GTR and the like are always fitted")
	s.method = cli.Choice(flags, "method", "train by `METHOD`; svi and adam take minibatches, and mixdom defaults to adam", "em", "svi", "adam", "bfgs")
	flags.IntVar(&s.train.BatchSize, "batch-size", 100, "put `N` pairs in a minibatch")
	flags.IntVar(&s.train.MaxIter, "max-iter", 0, "stop after `N` steps (default: 500 passes over the pairs, or 2000 minibatches)")
	flags.Float64Var(&s.train.Tol, "tol", 0, "stop within `X`: nats a pair for em (1e-6), relative error for svi and adam (0.02)")
	flags.StringVar(&s.validate, "validate", "", "stop when the score of the families in `FILE` no longer rises")
	flags.StringVar(&s.test, "test", "", "score the fitted model on the families in `FILE`")
	flags.BoolVar(&s.train.StandardErrors, "errors", false, "give the standard errors of tkf91 or tkf92")
	flags.IntVar(&s.pick.MaxPairs, "max-pairs", 100, "take at most `N` pairs from a family")
	flags.StringVar(&s.trees, "trees", "", "learn from whole alignments, each on the tree of its name in `DIR`, or all on one tree file")
	s.histories = cli.Choice(flags, "histories", "with --trees, sum over the ancestors' gaps by `METHOD`", "gibbs", "elbo")
	return s.run
}

func (s *settings) run(ctx context.Context, r *cli.Run) error {
	if err := s.prepare(r); err != nil {
		return err
	} else if s.trees != "" {
		return s.runOnTrees(ctx, r)
	} else if s.flags.Changed("histories") {
		return cli.Usagef("--histories needs --trees")
	}
	if s.pick.Alphabet == seq.Protein && !s.flags.Changed("alphabet") {
		s.pick.Alphabet = nil // a model for proteins must not make DNA pass for them
	}
	train, err := s.read(ctx, r, r.Args...)
	if err != nil {
		return err
	}
	r.NoteAlphabet(train.Alphabet, s.pick.Alphabet == nil)
	validate, err := s.readLike(ctx, r, s.validate, train)
	if err != nil {
		return err
	}
	test, err := s.readLike(ctx, r, s.test, train)
	if err != nil {
		return err
	}

	s.train.HeldOut = validate.Pairs
	fit, err := svi.Train(ctx, train, s.train)
	if cli.Failed(err) || fit.Iterations == 0 {
		return err
	}
	report(r, fit, reportPairs(r, train))
	if err != nil || s.test == "" {
		return err
	}

	scores, err := em.Score(ctx, fit.Model, test.Pairs, em.ScoreOptions{Threads: r.Threads})
	if err != nil {
		return err
	}
	r.Summary(cli.Results{"test_log_likelihood": floats.Sum(scores), "test_pairs": len(scores)})
	r.Printf("Test log-likelihood %.2f on %s.\n", floats.Sum(scores), count(len(scores), "pair", "pairs"))
	return nil
}

// prepare turns the flags into options, and reads the starting model.
func (s *settings) prepare(r *cli.Run) (err error) {
	if s.pick.MaxPairs < 1 || s.train.BatchSize < 1 || s.flags.Changed("max-iter") && s.train.MaxIter < 1 || s.flags.Changed("tol") && !(s.train.Tol > 0 && s.train.Tol < math.Inf(1)) {
		return cli.Usagef("--max-pairs, --batch-size, --max-iter and --tol must be positive and finite")
	}
	if s.flags.Changed("model") {
		s.train.Kind = svi.Kind(*s.model)
	}
	if s.flags.Changed("method") {
		s.train.Method = svi.Method(*s.method)
	}
	s.train.Seed, s.train.Threads, s.pick.Threads = r.Seed, r.Threads, r.Threads
	s.train.Progress, s.train.Checkpoint, s.train.Resume = logSteps(r, "pair"), r.Checkpoint, r.Resumed()
	r.ReadOptions.AllowDuplicates = true // no row is looked up by name
	r.NoteInput(s.train.Subst)
	if s.init == "" {
		s.pick.Alphabet, err = r.KnownAlphabet(s.train.Subst)
	} else if s.train.Init, err = cli.Read(r, s.init, em.ReadStart); err == nil {
		s.pick.Alphabet, err = r.Alphabet(s.train.Init.Alphabet())
	}
	return err
}

func (s *settings) read(ctx context.Context, r *cli.Run, paths ...string) (em.Picked, error) {
	picked, err := em.PickPairs(ctx, r.Families(paths...), s.pick)
	for _, name := range picked.Skipped {
		r.Notef("Skipped family %q, which has only one sequence.", name)
	}
	return picked, err
}

// readLike reads held-out families, if there is a path.
func (s *settings) readLike(ctx context.Context, r *cli.Run, path string, train em.Picked) (em.Picked, error) {
	if path == "" {
		return em.Picked{}, nil
	}
	picked, err := s.read(ctx, r, path)
	if err == nil && !picked.Alphabet.Equal(train.Alphabet) {
		err = fmt.Errorf("%s looks like %s, but the training sequences like %s; --alphabet overrides both guesses", cli.InputName(path), picked.Alphabet, train.Alphabet)
	}
	return picked, err
}
