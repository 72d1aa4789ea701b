package main

import (
	"context"
	"os"

	"github.com/ramus-phylo/ramus/em"
	"github.com/ramus-phylo/ramus/examples/cli"
	"github.com/ramus-phylo/ramus/indel"
	"github.com/ramus-phylo/ramus/tree"
)

// runOnTrees learns from whole alignments with [indel.FitRates], not from pairs.
func (s *settings) runOnTrees(ctx context.Context, r *cli.Run) (err error) {
	for _, name := range []string{"components", "domains", "fragments", "classes", "validate", "test", "errors", "max-pairs"} {
		if s.flags.Changed(name) {
			return cli.Usagef("--%s does not go with --trees", name)
		}
	}
	files, shared := em.FamilyFiles{Read: r.ReadOptions, Open: r.Open}, (*tree.Tree)(nil)
	if info, err := os.Stat(s.trees); err == nil && info.IsDir() {
		files.TreeDir = s.trees
	} else if shared, err = cli.Read(r, s.trees, tree.Read); err != nil {
		return err
	}
	if files.Files, err = r.Files(r.Args...); err != nil {
		return err
	}
	families, err := indel.ReadFamilies(&files, shared)
	if err != nil {
		return err
	}
	if !s.flags.Changed("batch-size") {
		s.train.BatchSize = 0
	}
	s.train.Progress = logSteps(r, "family")
	fit, err := indel.FitRates(ctx, families, indel.RateOptions{
		Options: s.train.Options, Histories: indel.AncestorMethod(*s.histories), Alphabet: s.pick.Alphabet, Threads: r.Threads,
		Kind: s.train.Kind, Init: s.train.Init, Subst: s.train.Subst, FitSubst: s.train.FitSubst,
	})
	if cli.Failed(err) || fit.Iterations == 0 {
		return err
	}
	r.NoteAlphabet(fit.Model.Alphabet(), s.pick.Alphabet == nil)
	r.Summary(cli.Results{"families": len(families), "histories": *s.histories})
	report(r, fit, count(len(families), "alignment on its tree", "alignments on their trees"))
	return err
}
