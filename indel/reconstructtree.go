package indel

import (
	"context"
	"math"
	"slices"
	"strings"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/em"
	"github.com/ramus-phylo/ramus/optimize"
	"github.com/ramus-phylo/ramus/tkf"
	"github.com/ramus-phylo/ramus/tree"
)

// saturated is a number of substitutions a site past which letters hardly inform.
const saturated = 3

// fitTree fits the substitution model and sets r.Tree. It returns that tree with
// its lengths in substitutions per site.
func (r *Reconstruction) fitTree(ctx context.Context, opt ReconstructOptions) (t *tree.Tree, err error) {
	fit := func(t *tree.Tree, fixLengths bool) (em.TreeResult, error) {
		return em.FitTree(ctx, em.TreeData{Alignment: r.Alignment, Tree: t}, em.TreeOptions{
			Model: opt.Model, FixLengths: fixLengths, Threads: opt.Threads, Tol: 0.01,
			Progress: func(step em.Step) { opt.Progress(Step{Stage: "fitting substitutions", Done: step.Iteration}) },
		})
	}
	switch t = opt.Tree; {
	case t == nil:
		r.notef("No tree was given, so one was built by neighbor joining.")
	case opt.FitLengths:
		t = withoutLengths(t)
	case lacksLengths(t):
		r.notef("The tree lacks branch lengths, so all of them were fitted.")
		t = withoutLengths(t)
	default:
		if err := t.CheckLengths(); err != nil {
			return nil, err
		}
		if err := r.keepLengths(ctx, t, opt.Threads, func(scale float64) (em.TreeResult, error) { return fit(rescaled(t, scale), true) }); err != nil {
			return nil, err
		}
		r.Tree = t.Clone()
	}
	if r.Tree == nil {
		if r.Subst, err = fit(t, false); err != nil {
			return nil, err
		}
		r.Tree = r.Subst.Tree.Clone()
	}
	r.Converged = r.Subst.Converged
	if err := r.root(opt); err != nil {
		return nil, err
	}
	r.Tree.LabelInner("N")
	return rescaled(r.Tree, r.Scale), nil
}

func lacksLengths(t *tree.Tree) bool {
	branches := t.Preorder()[1:]
	return slices.ContainsFunc(branches, func(v int) bool { return !t.Nodes[v].HasLength }) ||
		!slices.ContainsFunc(branches, func(v int) bool { return t.Nodes[v].Length != 0 })
}

func withoutLengths(t *tree.Tree) *tree.Tree {
	t = t.Clone()
	for v := range t.Nodes {
		t.Nodes[v].Length, t.Nodes[v].HasLength = 0, false
	}
	return t
}

// rescaled returns a copy of t with its lengths times scale, and none of them 0.
func rescaled(t *tree.Tree, scale float64) *tree.Tree {
	t = t.Clone()
	for v := range t.Nodes {
		t.Nodes[v].Length = max(scale*t.Nodes[v].Length, tkf.MinTime)
	}
	return t
}

// keepLengths fits the model on t's own lengths. Those of a dated tree would make
// every ancestor a guess, so a scale is fitted if the data plainly call for one.
func (r *Reconstruction) keepLengths(ctx context.Context, t *tree.Tree, threads int, fit func(scale float64) (em.TreeResult, error)) (err error) {
	const plainFactor, plainGain = 4, 20 // the latter in nats
	if r.Subst, err = fit(1); err != nil {
		return err
	}
	pruner, err := ctmc.NewPruner(r.Subst.Patterns, t, threads)
	if err != nil {
		return err
	}
	other := r.Subst
	logLikelihood := func(scale float64) float64 {
		l, err := pruner.LogLikelihood(ctx, other.Model, lengthsAtLeast(rescaled(t, scale), 0))
		if err != nil {
			return logZero
		}
		return l
	}
	// Try mean branch lengths from 1e-6 to 1.
	unit := float64(len(t.Nodes)-1) / t.Length()
	scale, best := 1.0, r.Subst.LogLikelihood+plainGain
	for power := range 7 {
		if trial := unit * math.Pow10(-power); math.Abs(math.Log(trial)) > math.Log(plainFactor/2) {
			if l := logLikelihood(trial); l > best {
				scale, best = trial, l
			}
		}
	}
	// On saturated branches the fit can hide a wrong unit in one very slow class.
	if scale == 1 && 1/unit > saturated*float64(r.Alphabet.Width()) {
		scale = unit / 10
	}
	if scale == 1 {
		return ctx.Err()
	}
	for range 3 {
		if other, err = fit(scale); err != nil {
			return err
		}
		found, err := optimize.Minimize(ctx, func(_, x []float64) float64 { return -logLikelihood(x[0]) }, []float64{scale},
			optimize.Options{NoGradient: true, Transform: optimize.Positive(1), MaxIter: 8})
		if err != nil {
			return err
		}
		scale = max(unit*1e-6, min(found.X[0], unit*10))
	}
	if math.Abs(math.Log(scale)) > math.Log(plainFactor) {
		r.notef("The tree's lengths do not fit as substitutions per site, so a unit of them was taken as %.3g substitutions.", scale)
		r.Scale = scale
		r.Subst, err = fit(scale)
	}
	return err
}

func (r *Reconstruction) root(opt ReconstructOptions) (err error) {
	switch {
	case len(opt.Outgroup) > 0:
		r.notef("The tree was rooted on the branch to %s.", strings.Join(opt.Outgroup, ", "))
		r.Tree, err = r.Tree.RootOutgroup(opt.Outgroup...)
	case opt.Tree == nil || !opt.Tree.IsRooted():
		r.notef("The tree had no root, so it was rooted at its midpoint. An outgroup is safer.")
		r.Tree, err = r.Tree.RootMidpoint()
	}
	return err
}
