// Treefit fits substitution models and branch lengths to an alignment on a tree,
// by maximum likelihood, and ranks them. See docs/treefit.md.
package main

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/pflag"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/em"
	"github.com/ramus-phylo/ramus/examples/cli"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tree"
)

// The demo was simulated by ramus under HKY+G4 with κ = 4 and α = 0.5.
//
//go:embed demo
var demo embed.FS

var program = cli.Program{
	Name: "treefit",
	About: `Fit substitution models and branch lengths to an alignment on a tree.

Models are written as for IQ-TREE: a matrix (JC, F81, K80, HKY, TN, TIM, TVM,
SYM, GTR; LG, WAG, JTT, Poisson, GTR20; GY; a .dat or model.json file), then
frequencies (+F, +FO, +FQ; +F1X4, +F3X4, +F3X4ML), profiles (+C10 to +C60) and
rates (+I, +G4, +R3). Values in braces are fixed, as in 'HKY{2}+G4{0.5}'.`,
	Example: `treefit --model GTR+FO+G4 --tree genes.nwk genes.fa
treefit --model LG+G4 --model LG+R3 --model LG+C10+G4 proteins.fa
treefit --model GY+F3X4 --code 2 --tree mt.nwk mt.fa`,
	Inputs:    "ALIGNMENT",
	Outputs:   []string{"model.json", "model.dat", "tree.nwk", "rates.tsv", "branches.tsv", "models.tsv"},
	Sequences: true,
	Demo:      []string{"--tree", "demo/tree.nwk", "demo/genes.fa"},
	DemoFiles: demo,
	Setup: func(flags *pflag.FlagSet) cli.Job {
		s := settings{flags: flags}
		flags.StringArrayVar(&s.models, "model", nil, "fit model `M`; repeat to compare several (default: GTR+G4, LG+G4 or GY+F3X4)")
		flags.StringVar(&s.tree, "tree", "", "take the topology from `FILE` (default: neighbor joining)")
		flags.IntVar(&s.code, "code", 0, "read codons by NCBI's genetic code `N` (default: the standard code)")
		flags.BoolVar(&s.opt.FixLengths, "fix-lengths", false, "keep the tree's branch lengths")
		flags.IntVar(&s.opt.MaxIter, "max-iter", 10000, "stop a fit after `N` passes over the data")
		flags.Float64Var(&s.opt.Tol, "tol", 1e-4, "stop a fit when about `X` log units are left to gain")
		return s.run
	},
}

func main() { program.Main() }

type settings struct {
	flags  *pflag.FlagSet
	models []string
	tree   string
	code   int
	opt    em.TreeOptions
}

func (s *settings) run(ctx context.Context, r *cli.Run) error {
	if s.opt.FixLengths && s.tree == "" {
		return cli.Usagef("--fix-lengths needs --tree")
	}
	if s.opt.MaxIter <= 0 || !(s.opt.Tol > 0) {
		return cli.Usagef("--max-iter and --tol must be positive")
	}
	var data em.TreeData
	var err error
	r.ReadOptions.AllowDuplicates = s.tree != "" // whole headers may tell the rows apart
	if data.Alignment, err = r.ReadAlignment(r.Args[0]); err != nil {
		return err
	}
	specs, err := s.parseModels(r, data.Alignment)
	if err != nil {
		return err
	}
	if s.tree == "" {
		r.Printf("No --tree was given, so the topology is by neighbor joining.\n")
	} else if data.Tree, err = cli.Read(r, s.tree, tree.Read); err != nil {
		return err
	}

	var fits []em.TreeResult
	for i := 0; i < len(specs) && err == nil; i++ {
		opt := s.opt
		opt.Model, opt.Threads = specs[i], r.Threads
		opt.Progress = func(step em.Step) {
			r.Progress(i, len(specs), "%s: pass %d, log-likelihood %.3f", specs[i], step.Iteration, step.LogLikelihood)
		}
		var fit em.TreeResult
		if fit, err = em.FitTree(ctx, data, opt); fit.Iterations > 0 {
			fits = append(fits, fit)
			if data.Tree == nil {
				data.Tree = fit.Tree
			}
		}
	}
	if cli.Failed(err) && s.tree != "" {
		return fmt.Errorf("%s on %s: %w", cli.InputName(r.Args[0]), cli.InputName(s.tree), err)
	} else if cli.Failed(err) || len(fits) == 0 {
		return fmt.Errorf("%s: %w", cli.InputName(r.Args[0]), err)
	}
	slices.SortStableFunc(fits, func(a, b em.TreeResult) int { return cmp.Compare(a.BIC(), b.BIC()) })
	r.Summary(cli.Results{"neighbor_joining": s.tree == ""})
	report(r, data.Alignment, fits)
	if s.opt.FixLengths {
		checkUnits(r, fits[0])
	}
	// The best fit so far is written in full even after Ctrl-C.
	return cmp.Or(write(context.WithoutCancel(ctx), r, data.Alignment, fits[0]), err)
}

// parseModels checks every model before the first is fitted.
func (s *settings) parseModels(r *cli.Run, a seq.Alignment) (specs []em.ModelSpec, err error) {
	opt, models := em.ModelOptions{Open: r.Open}, s.models
	if s.code != 0 {
		if opt.Alphabet, err = seq.Codons(s.code); err != nil {
			return nil, cli.Usagef("--code: %v", err)
		}
	}
	if len(models) == 0 || s.flags.Changed("alphabet") {
		if opt.Alphabet, err = r.Alphabet(opt.Alphabet, seq.Family(a)); err != nil {
			return nil, err
		}
	}
	if len(models) == 0 {
		models = []string{em.DefaultModel(opt.Alphabet)}
	}
	for _, text := range models {
		spec, err := em.ParseModel(text, opt)
		if errors.Is(err, ctmc.ErrUnknownModel) {
			return nil, cli.Usagef("%v", err)
		} else if err != nil {
			return nil, err
		}
		if specs = append(specs, spec); !spec.Alphabet().Equal(specs[0].Alphabet()) {
			return nil, cli.Usagef("%s is for %s and %s for %s, so they cannot be compared", specs[0], specs[0].Alphabet(), spec, spec.Alphabet())
		}
	}
	_, err = r.Alphabet(specs[0].Alphabet())
	return specs, err
}

func write(ctx context.Context, r *cli.Run, a seq.Alignment, fit em.TreeResult) error {
	r.Write("model.json", func(w io.Writer) error { return ctmc.WriteMixture(w, fit.Model) })
	r.Write("tree.nwk", func(w io.Writer) error { return tree.WriteNewick(w, fit.Tree) })
	if m := fit.Model.Matrices(); m.Alphabet().Equal(seq.Protein) {
		if m.Len() == 1 && m.MeanRate() > 0 {
			r.Write("model.dat", func(w io.Writer) error { return ctmc.WritePAML(w, m.Class(0).Model) })
		} else {
			r.Printf("A .dat file cannot hold this model, so it is in model.json alone.\n")
		}
	}

	branches := r.Table("branches.tsv", "node", "length", "substitutions")
	for _, v := range fit.Tree.Postorder() {
		if n := fit.Tree.Nodes[v]; n.IsTip() {
			branches.Row(n.Label, n.Length, fit.Substitutions[v])
		} else if v != fit.Tree.Root {
			branches.Row(fit.Tree.Describe(v), n.Length, fit.Substitutions[v])
		}
	}

	pruner, err := ctmc.NewPruner(fit.Patterns, fit.Tree, r.Threads)
	if err != nil {
		return err
	}
	sites, err := pruner.Sites(ctx, fit.Model, nil)
	if err != nil {
		return err
	}
	var columns []int
	for column := range a.Columns() {
		if a.Insert == nil || !a.Insert[column] {
			columns = append(columns, column+1)
		}
	}
	rates := r.Table("rates.tsv", "site", "column", "rate", "log_likelihood", "class", "class_posterior")
	for site, posteriors := range sites.Posteriors {
		top := slices.Max(posteriors)
		rates.Row(site+1, columns[site*fit.Model.Alphabet().Width()], sites.Rates[site], sites.LogLikelihoods[site], slices.Index(posteriors, top)+1, top)
	}
	return nil
}
