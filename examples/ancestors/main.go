// Ancestors reconstructs the ancestral sequences of a family, gaps included.
//
//	ancestors --demo
//	ancestors --tree family.nwk family.fa
//
// It calls [indel.Reconstruct]. See docs/ancestors.md.
package main

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/em"
	"github.com/ramus-phylo/ramus/examples/cli"
	"github.com/ramus-phylo/ramus/indel"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tkf"
	"github.com/ramus-phylo/ramus/tree"
)

//go:embed demo
var demo embed.FS

var program = cli.Program{
	Name: "ancestors",
	About: `Reconstruct the ancestors of a family of sequences, with their gaps.
Sequences that are not aligned are aligned first, and a tree is built if none is
given. The demo's proteins were simulated under TKF92, and are not aligned.`,
	Example: `ancestors --tree family.nwk family.fa
ancestors --outgroup yeast --model WAG+G4 unaligned.fa
ancestors --method beam --model tkftrain-out/model.json --tree family.nwk unaligned.fa`,
	Inputs:    "FILE",
	Outputs:   []string{"ancestors.fa", "tree.nwk", "alignment.fa", "posteriors.tsv", "ancestors.svg", "scores.tsv"},
	Demo:      []string{"--tree", "demo/tree.nwk", "demo/proteins.fa"},
	DemoFiles: demo,
	Sequences: true,
	Setup: func(flags *pflag.FlagSet) cli.Job {
		s := settings{flags: flags}
		flags.StringVar(&s.tree, "tree", "", "take the tree from `FILE` (default: neighbor joining)")
		flags.StringArrayVar(&s.opt.Outgroup, "outgroup", nil, "root on the branch to `NAME`; repeat for a clade (default: the tree's root, or else its midpoint)")
		flags.StringVar(&s.model, "model", "", "fit model `M`, as for treefit; a model.json from tkftrain or cherries also gives the indel rates (default: LG+G4 or HKY+G4)")
		s.method = cli.Choice(flags, "method", "infer the gaps by `METHOD`; beam gives unaligned ancestors", "gibbs", "elbo", "felsenstein3", "fitch", "beam")
		flags.BoolVar(&s.opt.FitLengths, "fit-lengths", false, "fit the tree's branch lengths instead of keeping them")
		s.realign = cli.Choice(flags, "realign", "`WHEN` to align the sequences; auto does if they are not aligned", "auto", "always", "never")
		flags.IntVar(&s.opt.MaxIter, "max-iter", 400, "average `N` sweeps of gibbs, or stop elbo after N")
		return s.run
	},
}

func main() { program.Main() }

type settings struct {
	flags           *pflag.FlagSet
	tree, model     string
	method, realign *string
	opt             indel.ReconstructOptions
}

func (s *settings) run(ctx context.Context, r *cli.Run) error {
	if s.opt.MaxIter < 1 {
		return cli.Usagef("--max-iter must be positive")
	}
	r.ReadOptions.AllowDuplicates = s.tree != "" // whole headers may tell the rows apart
	family, err := r.ReadFamily(r.Args[0])
	if err != nil {
		return err
	}
	inputs := cli.InputName(r.Args[0])
	if s.tree != "" {
		if s.opt.Tree, err = cli.Read(r, s.tree, tree.Read); err != nil {
			return err
		}
		inputs += " on " + cli.InputName(s.tree)
	}
	if err := s.readModel(r, family); err != nil {
		return err
	}

	s.opt.Method, s.opt.Seed, s.opt.Threads = indel.AncestorMethod(*s.method), r.Seed, r.Threads
	s.opt.Realign = indel.Realign(*s.realign)
	s.opt.Progress = func(step indel.Step) { r.Progress(step.Done, step.Total, "%s", step.Stage) }
	result, err := indel.Reconstruct(ctx, family, s.opt)
	if result.Rows == nil {
		return fmt.Errorf("%s: %w", inputs, err)
	}
	r.Write("ancestors.fa", func(w io.Writer) error { return seq.WriteFASTA(w, result.Ancestors()) })
	r.Write("tree.nwk", func(w io.Writer) error { return tree.WriteNewick(w, result.Tree) })
	s.report(r, &result)
	if s.opt.Method == indel.Beam {
		writeScores(r, &result)
	} else {
		writeSites(r, &result)
	}
	return err
}

func (s *settings) readModel(r *cli.Run, family seq.Family) (err error) {
	opt := em.ModelOptions{Open: func(name string) (io.ReadCloser, error) { return s.openModel(r, name) }}
	if s.model == "" || s.flags.Changed("alphabet") {
		if opt.Alphabet, err = r.Alphabet(nil, family); err != nil {
			return err
		}
		s.model = cmp.Or(s.model, indel.DefaultAncestorModel(opt.Alphabet))
	}
	if s.opt.Model, err = em.ParseModel(s.model, opt); errors.Is(err, ctmc.ErrUnknownModel) {
		return cli.Usagef("%v", err)
	} else if err != nil {
		return err
	}
	_, err = r.Alphabet(s.opt.Model.Alphabet())
	return err
}

// openModel keeps the whole model of a file that has indels, and hands on only its
// substitutions, to which the model string may add terms such as +G4.
func (s *settings) openModel(r *cli.Run, name string) (io.ReadCloser, error) {
	text, err := cli.Read(r, name, io.ReadAll)
	if err != nil {
		return nil, err
	}
	file := bytes.NewBuffer(text)
	if strings.Contains(strings.ToLower(filepath.Base(name)), ".json") {
		if s.opt.Trained, err = tkf.ReadSimulator(bytes.NewReader(text)); err == nil {
			file.Reset()
			err = ctmc.WriteMixture(file, s.opt.Trained.Sites())
		} else if errors.Is(err, tkf.ErrNoIndels) {
			err = nil
		}
	}
	return io.NopCloser(file), err
}

func (s *settings) report(r *cli.Run, result *indel.Reconstruction) {
	for _, note := range result.Notes {
		r.Printf("%s\n", note)
	}
	for _, warning := range result.Warnings {
		r.Notef("Warning: %s", warning)
	}
	var lengths []int
	for _, row := range result.Ancestors() {
		lengths = append(lengths, len(row.Ungapped().Letters)/result.Alphabet.Width())
	}
	rates, source := result.Rates, "fitted"
	if !result.RatesFitted {
		source = "from the model file"
	}
	r.Summary(cli.Results{
		"method": *s.method, "model": result.Subst.Name, "estimates": result.Subst.Estimates, "log_likelihood": result.Subst.LogLikelihood,
		"lambda": rates.Lambda, "mu": rates.Mu, "r": rates.R, "tree_scale": result.Scale, "converged": result.Converged,
		"sequences": len(result.Alignment.Rows), "ancestors": len(lengths), "root": result.Rows[result.Tree.Root].Name, "root_length": lengths[0],
		"notes": append([]string{}, result.Notes...), "warnings": append([]string{}, result.Warnings...),
	})
	r.Printf("Reconstructed by the %s method, with %s.\n", *s.method, result.Subst.Name)
	r.Printf("  sequences  %d\n", len(result.Alignment.Rows))
	r.Printf("  indels     lambda %.3g, mu %.3g, r %.2f (%s)\n", rates.Lambda, rates.Mu, rates.R, source)
	r.Printf("  ancestors  %d, of %d to %d residues\n", len(lengths), slices.Min(lengths), slices.Max(lengths))
	r.Printf("  root       %s, of %d residues\n", result.Rows[result.Tree.Root].Name, lengths[0])
	if !result.Converged {
		r.Notef("Warning: not converged.")
	}
}

func writeScores(r *cli.Run, result *indel.Reconstruction) {
	table := r.Table("scores.tsv", "node", "length", "score")
	for _, v := range result.Tree.Preorder() {
		if row := result.Rows[v]; !result.Tree.Nodes[v].IsTip() {
			table.Row(row.Name, len(row.Letters)/result.Alphabet.Width(), result.Scores[v])
		}
	}
}

func writeSites(r *cli.Run, result *indel.Reconstruction) {
	// confidence is the probability of the letter or gap that an ancestor was given.
	confidence := func(v, site int) float64 {
		if !result.Presence.Called[v][site] {
			return 1 - result.Presence.Prob[v][site]
		}
		_, p := result.Residues.Best(v, site)
		return result.Presence.Prob[v][site] * p
	}
	const sure = 0.8
	a, header := result.Alphabet, []string{"node", "column", "p_present", "state", "p_state"}
	for state := range a.Size() {
		header = append(header, "p_"+a.Decode([]seq.Symbol{seq.Symbol(state)}))
	}
	table, missing, unsure := r.Table("posteriors.tsv", header...), slices.Repeat([]float64{math.NaN()}, a.Size()), 0
	round := func(p float64) float64 { return math.Round(p*1e6) / 1e6 }
	for _, v := range result.Tree.Preorder() {
		for site, present := range result.Presence.Prob[v] {
			state, posterior := "gap", slices.Clone(result.Residues.At(v, site))
			for i, p := range posterior {
				posterior[i] = round(p)
			}
			if result.Presence.Called[v][site] {
				state = result.Rows[v].Letters[site*a.Width():][:a.Width()]
			}
			if posterior == nil {
				posterior = missing
			}
			p := confidence(v, site)
			table.Row(result.Rows[v].Name, site*a.Width()+1, round(present), state, round(p), posterior)
			if v == result.Tree.Root && p < sure {
				unsure++
			}
		}
	}
	r.Write("alignment.fa", func(w io.Writer) error { return seq.WriteFASTA(w, result.Alignment.Rows) })
	r.DrawHistory("ancestors.svg", cli.History{
		Tree: result.Tree, Rows: result.Rows, Alphabet: a,
		Doubtful: func(v, site int) bool { return confidence(v, site) < sure },
	})
	r.Summary(cli.Results{"columns": result.Alignment.Columns(), "root_unsure_sites": unsure})
	r.Printf("  unsure     %d of the root's %d sites have a probability below %g\n", unsure, result.Alignment.Columns()/a.Width(), sure)
}
