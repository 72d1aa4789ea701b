package indel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/bits"
	"math/rand/v2"

	"github.com/ramus-phylo/ramus/tkf"
)

// AncestorMethod is a way to infer where the ancestors had residues.
type AncestorMethod string

const (
	// Gibbs samples from the exact posterior under TKF92, a whole ancestor at a
	// time. It is the most accurate, and its probabilities can be trusted.
	Gibbs AncestorMethod = "gibbs"
	// ELBO fits the distribution of Holmes and Large, B.6, in which sites are
	// independent, by coordinate ascent from Felsenstein3. It is overconfident
	// about runs of gaps.
	ELBO AncestorMethod = "elbo"
	// Felsenstein3 takes each site alone, as a residue that is not yet inserted,
	// present or deleted.
	Felsenstein3 AncestorMethod = "felsenstein3"
	// Fitch is parsimony, site by site. A tie at the root is present, and any
	// other follows the parent. Its probabilities are 0 and 1.
	Fitch AncestorMethod = "fitch"
	// Beam stands for [BeamASR], which uses no sites. Only [Reconstruct] takes it.
	Beam AncestorMethod = "beam"
)

// PresenceOptions tunes [InferPresence]. The zero value runs [Gibbs].
type PresenceOptions struct {
	Method AncestorMethod

	// MaxIter is the number of sweeps that Gibbs averages, after a tenth as many
	// that it discards, and the most that ELBO takes. 0 means 400.
	MaxIter int
	// Tol stops ELBO when a sweep gains less. 0 means 1e-4 nats.
	Tol  float64
	Seed uint64
	// Progress is called after each sweep.
	Progress func(PresenceStep)
}

// PresenceStep reports the progress of [InferPresence].
type PresenceStep struct {
	Iteration, MaxIter int
	ELBO               float64 // set by that method only; it never falls
}

// Presence says which nodes had a residue at which sites.
type Presence struct {
	// Prob is the probability of a residue, by node and site. It is nil for tips.
	Prob [][]float64
	// Called is one valid history, tips included: the nodes with a Prob of at
	// least a half, and at each site those on the paths between them.
	Called [][]bool
	// Transitions are those expected of the pair HMM, summed over the branches.
	Transitions tkf.Transitions

	// LogLikelihood is a lower bound on the log probability of the gaps, summed
	// over histories: the ELBO of the distribution under ELBO and Felsenstein3,
	// and otherwise the log probability of Called.
	LogLikelihood float64
	Iterations    int  // sweeps
	Converged     bool // ELBO met Tol, or any other method ran to its end
}

// InferPresence infers the ancestors' gaps from those of the tips. A residue is
// inserted once and never comes back after a deletion, so the nodes that have it
// are connected. Time and memory are linear in nodes × sites.
//
// If ctx ends, it returns the result so far with ctx's error. Called is nil if
// there is none.
func InferPresence(ctx context.Context, g *Gaps, rates tkf.Rates, opt PresenceOptions) (Presence, error) {
	if err := opt.validate(); err != nil {
		return Presence{}, err
	}
	if g == nil {
		return Presence{}, errors.New("indel: no gaps")
	}
	opt.MaxIter, opt.Tol = cmp.Or(opt.MaxIter, 400), cmp.Or(opt.Tol, 1e-4)
	if opt.Progress == nil {
		opt.Progress = func(PresenceStep) {}
	}
	w, err := g.weigh(rates)
	if err != nil {
		return Presence{}, err
	}
	switch opt.Method {
	case Fitch:
		h := g.fitch()
		p, called := g.presenceOf(func(v, site int) float64 { return indicator(h[v].has(site)) })
		c := g.count(called)
		p.Transitions, p.LogLikelihood, p.Converged = c.transitions(), w.logProb(c), true
		return p, nil
	case Felsenstein3, ELBO:
		return g.fitPresence(ctx, w, opt)
	}
	return g.samplePresence(ctx, w, opt)
}

func (opt PresenceOptions) validate() error {
	switch cmp.Or(opt.Method, Gibbs) {
	case Gibbs, ELBO, Felsenstein3, Fitch:
	default:
		return fmt.Errorf("indel: the methods for presence are gibbs, elbo, felsenstein3 and fitch, not %q", opt.Method)
	}
	if opt.MaxIter < 0 || !(opt.Tol >= 0) {
		return fmt.Errorf("indel: MaxIter %d and Tol %g must not be negative", opt.MaxIter, opt.Tol)
	}
	return nil
}

func indicator(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func (g *Gaps) fitPresence(ctx context.Context, w *weights, opt PresenceOptions) (Presence, error) {
	q, err := felsenstein3(ctx, g, w)
	if err != nil {
		return Presence{}, err
	}
	converged := true
	if opt.Method == ELBO {
		converged, err = q.ascend(ctx, opt.MaxIter, opt.Tol, func() { opt.Progress(PresenceStep{q.sweeps, opt.MaxIter, q.elbo}) })
	}
	p, _ := g.presenceOf(func(v, site int) float64 { return q.at(site)[v] })
	p.Transitions, p.LogLikelihood, p.Iterations, p.Converged = q.counts.transitions(), q.elbo, q.sweeps, converged
	return p, err
}

func (g *Gaps) samplePresence(ctx context.Context, w *weights, opt PresenceOptions) (Presence, error) {
	h, s := g.minimal.clone(), newSampler(g, w, rand.New(rand.NewPCG(opt.Seed, 0)))
	for i := 0; i < opt.MaxIter/10 && ctx.Err() == nil; i++ {
		s.sweep(h)
	}
	// Only residues beyond the minimal history need counting, and they are few.
	extra, c, sweeps := map[int]int{}, g.newCounts(), 0
	for ; sweeps < opt.MaxIter && ctx.Err() == nil; sweeps++ {
		s.sweep(h)
		g.addHistory(c, 1, h)
		for v, row := range h {
			for i, word := range row {
				for word &^= g.minimal[v][i]; word != 0; word &= word - 1 {
					extra[v*g.sites+i<<6+bits.TrailingZeros64(word)]++
				}
			}
		}
		opt.Progress(PresenceStep{Iteration: sweeps + 1, MaxIter: opt.MaxIter})
	}
	if sweeps == 0 {
		return Presence{}, ctx.Err()
	}
	for cell := range extra {
		h[cell/g.sites].set(cell % g.sites)
	}
	p, called := g.presenceOf(func(v, site int) float64 {
		if g.minimal[v].has(site) || !h[v].has(site) {
			return indicator(h[v].has(site))
		}
		return float64(extra[v*g.sites+site]) / float64(sweeps)
	})
	total := c.transitions()
	p.Transitions.AddScaled(1/float64(sweeps), &total)
	p.LogLikelihood, p.Iterations, p.Converged = w.logProb(g.count(called)), sweeps, sweeps == opt.MaxIter
	if !p.Converged {
		return p, ctx.Err()
	}
	return p, nil
}

// presenceOf fills in Prob and Called, and returns the latter as a history too.
func (g *Gaps) presenceOf(prob func(v, site int) float64) (Presence, history) {
	called := g.minimal.clone()
	p := Presence{Prob: make([][]float64, len(called)), Called: make([][]bool, len(called))}
	for v, row := range called {
		if g.tree.Nodes[v].IsTip() {
			continue
		}
		p.Prob[v] = make([]float64, g.sites)
		for site := range g.sites {
			if p.Prob[v][site] = prob(v, site); p.Prob[v][site] >= 0.5 {
				row.set(site)
			}
		}
	}
	g.connect(called)
	for v, row := range called {
		p.Called[v] = make([]bool, g.sites)
		for site := row.next(0); site >= 0; site = row.next(site + 1) {
			p.Called[v][site] = true
		}
	}
	return p, called
}
