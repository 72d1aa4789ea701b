package main

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/spf13/pflag"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/examples/cli"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tkf"
	"github.com/ramus-phylo/ramus/tree"
)

//go:embed demo.nwk
var demoTree embed.FS

var families = cli.Program{
	Name: "families",
	About: `Sequence families under TKF91 or TKF92, with true alignments and ancestors.
--model also takes site classes, a mixture or MixDom.
Without --tree, each family is a pair.`,
	Example: `simulate --families 500 --time 0.4 --mu 0.05 --r 0.6
simulate --model tkftrain-out/model.json --tree tree.nwk`,
	Outputs: []string{"leaves/", "alignments/", "histories/", "tree.nwk", "model.json"},
	Demo:    []string{"--tree", "demo.nwk", "--families", "20"}, DemoFiles: demoTree,
	Setup: func(flags *pflag.FlagSet) cli.Job {
		o := &familyOptions{given: flags.Changed}
		flags.IntVar(&o.count, "families", 1, "simulate `N` families")
		flags.StringVar(&o.treeFile, "tree", "", "evolve down the tree in `FILE`")
		flags.Float64Var(&o.time, "time", 0.5, "distance `T` between the two of a pair")
		flags.StringVar(&o.modelFile, "model", "", "read the whole model from `FILE`, in place of the next five flags")
		flags.StringVar(&o.subst, "subst", "LG", "substitution model: a `NAME` such as WAG, HKY85 or GY94, or a .dat or .json file")
		flags.Float64Var(&o.rates.Mu, "mu", 0.05, "deletion `RATE` per link")
		flags.Float64Var(&o.rates.Lambda, "lambda", 0, "insertion `RATE` per link, below --mu (default: set by --length)")
		flags.Float64Var(&o.rates.R, "r", 0.6, "`CHANCE` that a fragment goes on; 0 is TKF91")
		flags.Float64Var(&o.length, "length", 200, "mean number `L` of residues")
		return o.run
	},
}

type familyOptions struct {
	given                      func(flag string) bool
	count                      int
	treeFile, modelFile, subst string
	time, length               float64
	rates                      tkf.Rates
}

func (o *familyOptions) run(ctx context.Context, r *cli.Run) error {
	if o.count < 1 || o.count > 999_999 {
		return cli.Usagef("--families must be from 1 to 999999")
	}
	model, err := o.model(r)
	if err != nil {
		return err
	}
	t, err := o.tree(r)
	if err != nil {
		return err
	}
	done, residues := 0, 0
	for ; done < o.count && ctx.Err() == nil; done++ {
		history, err := model.SimulateTree(r.Rand(uint64(done)), t)
		if err != nil {
			return err
		}
		t = history.Tree // the same, with its inner nodes labeled
		aligned := history.Tips().Rows
		leaves := make([]seq.Sequence, len(aligned))
		for i, row := range aligned {
			leaves[i] = row.Ungapped()
			residues += len(leaves[i].Letters) / model.Alphabet().Width()
		}
		for folder, rows := range map[string][]seq.Sequence{"leaves": leaves, "alignments": aligned, "histories": history.Alignment.Rows} {
			r.Write(fmt.Sprintf("%s/family%06d.fa", folder, done+1), func(w io.Writer) error { return seq.WriteFASTA(w, rows) })
		}
		r.Progress(done+1, o.count, "families")
	}
	r.Write("tree.nwk", func(w io.Writer) error { return tree.WriteNewick(w, t) })
	r.Write("model.json", func(w io.Writer) error { return tkf.WriteModel(w, model) })
	mean := float64(residues) / float64(done*t.NumTips())
	r.Summary(cli.Results{"model": model.Name(), "families": done, "leaves": t.NumTips(), "mean_length": mean, "alphabet": model.Alphabet().Name()})
	if single, ok := model.(interface{ Rates() tkf.Rates }); ok {
		name, rates := model.Name(), single.Rates()
		if plain, ok := model.(*tkf.Model); ok {
			name += " with " + plain.Subst().Name()
		}
		r.Summary(cli.Results{"lambda": rates.Lambda, "mu": rates.Mu, "r": rates.R})
		r.Printf("Model: %s; lambda %.6g, mu %.6g, r %.6g\n", name, rates.Lambda, rates.Mu, rates.R)
	} else {
		r.Printf("Model: %s, of mean length %.1f\n", model.Name(), model.MeanLength())
	}
	r.Printf("Families: %d, with %d leaves each, of mean length %.1f\n", done, t.NumTips(), mean)
	return ctx.Err()
}

func (o *familyOptions) model(r *cli.Run) (tkf.Simulator, error) {
	switch {
	case o.modelFile != "" && slices.ContainsFunc([]string{"subst", "mu", "lambda", "r", "length"}, o.given):
		return nil, cli.Usagef("--model holds the whole model: leave out --subst, --mu, --lambda, --r and --length")
	case o.modelFile != "":
		model, err := cli.Read(r, o.modelFile, tkf.ReadSimulator)
		if errors.Is(err, tkf.ErrNoIndels) {
			err = fmt.Errorf("%w; give it as --subst, and the indel rates by --mu, --r and --length", err)
		}
		return model, err
	case o.given("lambda") && o.given("length"):
		return nil, cli.Usagef("--lambda sets the mean length: give it or --length, not both")
	case !(o.length > 0 && o.rates.Mu > 0 && o.rates.R >= 0 && o.rates.R < 1) || math.IsInf(o.length+o.rates.Mu, 0):
		return nil, cli.Usagef("--length and --mu must be positive and finite, and --r at least 0 and below 1")
	case !o.given("lambda"):
		o.rates = tkf.RatesForLength(o.rates.Mu, o.rates.R, o.length)
	}
	if err := o.rates.Validate(); err != nil {
		return nil, cli.Usagef("%w", err)
	}
	sites, err := o.sites(r)
	if err != nil {
		return nil, err
	}
	if sites.Len() == 1 && sites.Class(0).Rate == 1 {
		return tkf.New(sites.Class(0).Model, o.rates)
	}
	return tkf.NewSiteMixture(sites, o.rates)
}

func (o *familyOptions) sites(r *cli.Run) (*ctmc.Mixture, error) {
	if ctmc.IsModelFile(o.subst) {
		return cli.Read(r, o.subst, tkf.ReadSites)
	}
	r.NoteInput(o.subst)
	subst, err := ctmc.Named(o.subst, nil)
	if err != nil {
		return nil, err
	}
	return subst.Mixture(), nil
}

func (o *familyOptions) tree(r *cli.Run) (*tree.Tree, error) {
	switch {
	case o.treeFile != "" && o.given("time"):
		return nil, cli.Usagef("--time is for pairs: give it or --tree, not both")
	case !(o.time >= 0) || math.IsInf(o.time, 0):
		return nil, cli.Usagef("--time must be finite and not negative")
	case o.treeFile == "":
		return tree.Parse(fmt.Sprintf("(a:%v,b:%[1]v);", o.time/2))
	}
	return cli.Read(r, o.treeFile, func(in io.Reader) (*tree.Tree, error) {
		t, err := tree.Read(in)
		if err != nil {
			return nil, err
		}
		if i := slices.Index(t.TipNames(), ""); i >= 0 {
			return nil, fmt.Errorf("tip %d has no name", i+1)
		}
		_, duplicate := t.TipIndex()
		return t, cmp.Or(duplicate, t.CheckLengths())
	})
}
