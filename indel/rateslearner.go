package indel

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/em"
	"github.com/ramus-phylo/ramus/internal/parallel"
	"github.com/ramus-phylo/ramus/tkf"
)

// A rateItem is one family, with the state of its sampler.
type rateItem struct {
	gaps     *Gaps
	patterns *ctmc.Patterns // nil unless substitutions are fitted
	checksum uint32         // of the letters behind patterns

	history history // replaced, never changed in place
	rng     rand.PCG
}

// rateLearner is the two steps of EM for families on trees.
type rateLearner struct {
	histories  AncestorMethod
	indelPrior em.IndelPrior
	fitSubst   *em.Constraint // nil holds the substitution model
	substPrior em.SubstPrior
	threads    int
}

// sweepsPerVisit sweeps cost about as much as storing their counts.
const sweepsPerVisit = 4

func (l *rateLearner) Expect(ctx context.Context, m *tkf.Model, items []rateItem) (em.Tally, float64, error) {
	// Families are summed in fixed groups, so that threads do not change the sum.
	groups := min(len(items), 32)
	tallies, logLikelihoods := make([]em.Tally, groups), make([]float64, groups)
	visited := append([]rateItem(nil), items...)
	err := parallel.For(ctx, l.threads, groups, func(_, group int) error {
		tallies[group] = em.Tally{}
		for i := group; i < len(items); i += groups {
			logLikelihood, err := l.visit(ctx, m, &visited[i], tallies[group])
			if err != nil {
				return err
			}
			logLikelihoods[group] += logLikelihood
		}
		return nil
	})
	if err != nil {
		return nil, 0, err
	}
	copy(items, visited)
	total := em.Tally{}
	for _, t := range tallies {
		total.AddScaled(1, t)
	}
	return total, floats.Sum(logLikelihoods), nil
}

// visit adds one family's statistics to a tally.
func (l *rateLearner) visit(ctx context.Context, m *tkf.Model, item *rateItem, to em.Tally) (float64, error) {
	g := item.gaps
	w, err := g.weigh(m.Rates())
	if err != nil {
		return 0, err
	}
	expect := item.sample
	if l.histories == ELBO {
		expect = item.ascend
	}
	c, logLikelihood, err := expect(ctx, w)
	if err != nil {
		return 0, err
	}
	if g.addCounts(to, c); item.patterns == nil {
		return logLikelihood, nil
	}

	pruner, err := ctmc.NewPruner(item.patterns, g.tree, 1)
	if err != nil {
		return 0, err
	}
	stats, err := pruner.Expect(ctx, m.Subst().Mixture(), lengthsAtLeast(g.tree, tkf.MinTime))
	if err != nil {
		return 0, err
	}
	sum := to.Subst(substGroup, m.Subst().Size())
	sum.Add(stats.Classes[0])
	return logLikelihood + stats.LogLikelihood, nil
}

func (item *rateItem) sample(ctx context.Context, w *weights) (*counts, float64, error) {
	g := item.gaps
	s, c := newSampler(g, w, rand.New(&item.rng)), g.newCounts()
	item.history = item.history.clone()
	for range sweepsPerVisit {
		s.sweep(item.history)
		g.addHistory(c, 1.0/sweepsPerVisit, item.history)
	}
	return c, w.logProb(c), ctx.Err()
}

// ascend starts afresh at each visit, which costs a sweep and saves keeping a
// number for every node and site of every family.
func (item *rateItem) ascend(ctx context.Context, w *weights) (*counts, float64, error) {
	q, err := felsenstein3(ctx, item.gaps, w)
	if err == nil {
		_, err = q.ascend(ctx, sweepsPerVisit, 0.01, func() {})
	}
	return q.counts, q.elbo, err
}

func (l *rateLearner) Maximize(ctx context.Context, m *tkf.Model, s em.Tally) (*tkf.Model, error) {
	rates, err := newRateObjective(s, l.indelPrior).maximize(ctx, m.Rates())
	if err != nil {
		return nil, err
	}
	subst := m.Subst()
	if l.fitSubst != nil {
		if subst, err = em.MaximizeSubst(subst, s.Subst(substGroup, subst.Size()), *l.fitSubst, l.substPrior); err != nil {
			return nil, err
		}
	}
	return tkf.New(subst, rates)
}

func (l *rateLearner) Describe(m *tkf.Model) em.Description {
	d := em.NewTKFLearner(m, em.BaumWelchOptions{FitSubst: l.fitSubst}).Describe(m)
	if l.fitSubst != nil {
		d.Parameters = append(d.Parameters, em.Parameter{Name: "rate", Value: m.Subst().MeanRate(), Meaning: "substitutions per site per unit time"})
	}
	return d
}

// The remaining methods make the learner an [em.Storer].

func (l *rateLearner) Settings() map[string]string {
	return map[string]string{
		"Histories":  string(l.histories),
		"IndelPrior": fmt.Sprintf("%+v", l.indelPrior),
		"FitSubst":   fmt.Sprintf("%+v", l.fitSubst),
	}
}

func (*rateLearner) WriteModel(w io.Writer, m *tkf.Model) error { return tkf.WriteModel(w, m) }

func (*rateLearner) ReadModel(r io.Reader) (*tkf.Model, error) { return tkf.ReadModel(r) }

func (*rateLearner) AppendItem(b []byte, item *rateItem) []byte {
	b = binary.LittleEndian.AppendUint32(append(b, item.gaps.tree.String()...), item.checksum)
	return item.gaps.minimal.appendTo(b)
}

func (*rateLearner) AppendState(b []byte, item *rateItem) []byte {
	b, _ = item.rng.AppendBinary(item.history.appendTo(b)) // it cannot fail
	return b
}

func (*rateLearner) SetState(item *rateItem, state []byte) error {
	h := item.gaps.minimal.clone()
	for v, row := range h {
		n, err := binary.Decode(state, binary.LittleEndian, []uint64(row))
		if state = state[n:]; err != nil {
			return fmt.Errorf("indel: a stored history: %w", err)
		}
		if row.next(item.gaps.sites) >= 0 || !row.contains(item.gaps.minimal[v]) {
			return errors.New("indel: a stored history does not fit its family")
		}
	}
	item.history = h
	return item.rng.UnmarshalBinary(state)
}
