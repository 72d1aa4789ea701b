package indel

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tkf"
	"github.com/ramus-phylo/ramus/tree"
)

var pfamRates = tkf.Rates{Lambda: 0.0297, Mu: 0.0303, R: 0.651}

// joinAtRandom returns a tree whose inner nodes have 2 to mostChildren children,
// and whose branches are between half and three halves of length.
func joinAtRandom(rng *rand.Rand, tips, mostChildren int, length float64) *tree.Tree {
	t := &tree.Tree{Rooting: tree.Rooted}
	var open []int
	add := func(label string, children []int) {
		open = append(open, len(t.Nodes))
		t.Nodes = append(t.Nodes, tree.Node{Label: label, Children: children, Length: length * (0.5 + rng.Float64()), HasLength: true})
	}
	for i := range tips {
		add(fmt.Sprint("t", i), nil)
	}
	for len(open) > 1 {
		var children []int
		for range min(len(open), 2+rng.IntN(mostChildren-1)) {
			i := rng.IntN(len(open))
			children, open = append(children, open[i]), slices.Delete(open, i, i+1)
		}
		add(fmt.Sprint("n", len(t.Nodes)), children)
	}
	t.Root = open[0]
	return t
}

// tinyFamily has polytomies, empty tips and columns of gaps.
func tinyFamily(rng *rand.Rand) (*Gaps, tkf.Rates) {
	t, rows, sites := joinAtRandom(rng, 2+rng.IntN(4), 4, 0.5), map[string]string{}, 1+rng.IntN(5)
	for _, name := range t.TipNames() {
		for range sites {
			rows[name] += fmt.Sprint(rng.IntN(5) / 3)
		}
	}
	rates := tkf.RatesForLength(0.2+rng.Float64(), 0.25*float64(rng.IntN(4)), 5)
	return orPanic(NewGaps(tipAlignment(t, rows), seq.DNA, t)), rates
}

// familyOfLength simulates until the root has about that many residues.
func familyOfLength(rng *rand.Rand, t *tree.Tree, mu float64, length int) (tkf.History, *tkf.Model) {
	m := orPanic(tkf.New(ctmc.LG(), tkf.RatesForLength(mu, 0.65, float64(length))))
	for {
		h := orPanic(m.SimulateTree(rng, t))
		if n := len(h.Alignment.Rows[t.Root].Ungapped().Letters); 3*length < 4*n && 4*n < 5*length {
			return h, m
		}
	}
}

func TestELBORisesAndIsABound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g, rates := tinyFamily(rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)))
		exact := enumerate(g, rates).LogLikelihood
		for _, method := range []AncestorMethod{Gibbs, ELBO, Felsenstein3, Fitch} {
			p := orPanic(InferPresence(t.Context(), g, rates, PresenceOptions{Method: method, MaxIter: 20}))
			if !(p.LogLikelihood <= exact+1e-9) {
				t.Errorf("%s: the bound %g exceeds %g", method, p.LogLikelihood, exact)
			}
			if _, err := g.LogJoint(rates, p.Called); err != nil {
				t.Errorf("%s: %v", method, err)
			}
		}
		wantRisingELBO(t, g, rates)
	})
	rng := rand.New(rand.NewPCG(1, 1))
	h, m := familyOfLength(rng, joinAtRandom(rng, 20, 3, 0.3), 0.2, 150)
	wantRisingELBO(t, orPanic(NewGaps(h.Tips(), seq.Protein, h.Tree)), m.Rates())
}

func wantRisingELBO(t interface{ Errorf(string, ...any) }, g *Gaps, rates tkf.Rates) {
	last := orPanic(InferPresence(context.Background(), g, rates, PresenceOptions{Method: Felsenstein3})).LogLikelihood
	p := orPanic(InferPresence(context.Background(), g, rates, PresenceOptions{Method: ELBO, Progress: func(step PresenceStep) {
		if !(step.ELBO >= last-1e-9) {
			t.Errorf("sweep %d took the ELBO from %g to %g", step.Iteration, last, step.ELBO)
		}
		last = step.ELBO
	}}))
	if !p.Converged {
		t.Errorf("the ascent did not converge")
	}
}

func TestGibbsMatchesEnumeration(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	for trial := range 40 {
		g, rates := tinyFamily(rng)
		for v := range g.times {
			if trial%2 == 1 && !g.tree.Nodes[v].IsTip() {
				g.times[v] /= 20 // so that ancestors are redrawn together
			}
		}
		exact := enumerate(g, rates)
		p := orPanic(InferPresence(t.Context(), g, rates, PresenceOptions{MaxIter: 10_000}))
		for v, row := range p.Prob {
			for site, prob := range row {
				// Four standard errors, if a quarter of the sweeps are independent.
				wantNear(t, "P(present) on "+g.tree.String(), prob, exact.Prob[v][site], 0.04)
			}
		}
	}
}

// The residues in the middle were either gained on one long branch or lost on
// another, and the choice must pass the branches of length 0 between them.
func TestGibbsCrossesShortBranches(t *testing.T) {
	rates, rows := tkf.RatesForLength(0.03, 0.6, 4), map[string]string{"a": "1111", "b": "1111", "c": "1001", "d": "1001"}
	for _, newick := range []string{"(((a:1,b:1)x:1)y:0,((c:1,d:1)v:1)w:0)r;", "((a:1,b:1)x:1,(((c:1,d:1)u:1)v:0)w:0)r;"} {
		g := gapsOf(newick, rows)
		exact := enumerate(g, rates)
		for seed := range uint64(10) {
			p := orPanic(InferPresence(t.Context(), g, rates, PresenceOptions{Seed: seed}))
			// Four standard errors, if half of the 400 sweeps are independent.
			wantNear(t, "P(present) on "+g.tree.String(), p.Prob[g.tree.Root][1], exact.Prob[g.tree.Root][1], 0.14)
		}
	}
}

// With one ancestor a single draw is exact, however many children it has.
func TestGibbsOnAStar(t *testing.T) {
	g := gapsOf("(a:2,b:1,c:3,d:2,e:1)r;", map[string]string{
		"a": "1001000010010", "b": "0100010010000", "c": "0010100000100", "d": "0000001010001", "e": "0000000100000",
	})
	rates := tkf.RatesForLength(1.5, 0.3, 6)
	exact := enumerate(g, rates)
	const draws = 20_000
	p := orPanic(InferPresence(t.Context(), g, rates, PresenceOptions{MaxIter: draws}))
	for site, want := range exact.Prob[g.tree.Root] {
		wantNear(t, "P(present)", p.Prob[g.tree.Root][site], want, 4*math.Sqrt(max(0, want*(1-want))/draws)+1e-12)
	}
}

func TestAddPathAcrossWords(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var path tkf.Path
		h, site := newHistory(2, 1000), 0
		for _, run := range rapid.SliceOfN(rapid.IntRange(0, 399), 0, 10).Draw(t, "runs") {
			for range run / 4 {
				for v := range h {
					if run>>v&1 == 1 {
						h[v].set(site)
					}
				}
				if site++; run%4 > 0 {
					path = append(path, [...]tkf.State{1: tkf.Delete, tkf.Insert, tkf.Match}[run%4])
				}
			}
		}
		var got tkf.Transitions
		if addPath(&got, 1, h[0], h[1]); got != path.Transitions() {
			t.Errorf("got %v for %v", got, path)
		}
	})
}

// Columns of gaps change nothing, and these move every run across words.
func TestEmptyColumnsChangeNothing(t *testing.T) {
	c := readHistories(t).Presence[6]
	const padding = 50
	spread := map[string]string{}
	for name, row := range c.Leaves {
		spread[name] = strings.Join(strings.Split(row, ""), strings.Repeat("0", padding))
	}
	for _, method := range []AncestorMethod{Gibbs, ELBO, Felsenstein3, Fitch} {
		want := orPanic(InferPresence(t.Context(), gapsOf(c.Tree, c.Leaves), c.Rates, PresenceOptions{Method: method}))
		got := orPanic(InferPresence(t.Context(), gapsOf(c.Tree, spread), c.Rates, PresenceOptions{Method: method}))
		wantNear(t, string(method), got.LogLikelihood, want.LogLikelihood, 1e-12)
		for v, row := range got.Prob {
			for site, p := range row {
				wantNear(t, string(method), p, want.Prob[v][site/(padding+1)]*indicator(site%(padding+1) == 0), 1e-12)
			}
		}
	}
}

func TestFitchIsCompleted(t *testing.T) {
	g := gapsOf("((((a:1,b:1)w:1,c:1)x:1,d:1)y:1,(e:1,f:1)z:1)r;", map[string]string{"a": "1", "b": "0", "c": "0", "d": "0", "e": "1", "f": "0"})
	p := orPanic(InferPresence(t.Context(), g, pfamRates, PresenceOptions{Method: Fitch}))
	for v, row := range p.Prob {
		if row != nil && (row[0] != 0 || !p.Called[v][0]) {
			t.Errorf("%s: Fitch gives %g and the call is %v, want 0 and true", g.tree.Nodes[v].Label, row[0], p.Called[v][0])
		}
	}
}

func TestWideStarDoesNotUnderflow(t *testing.T) {
	rows, tips := map[string]string{}, make([]string, 1500)
	for i := range tips {
		tips[i] = fmt.Sprintf("t%d:0.01", i)
		rows[fmt.Sprint("t", i)] = fmt.Sprintf("%g%g1", indicator(i > 1400), indicator(i == 7))
	}
	g := gapsOf("("+strings.Join(tips, ",")+");", rows)
	for _, method := range []AncestorMethod{Gibbs, ELBO, Felsenstein3} {
		p := orPanic(InferPresence(t.Context(), g, pfamRates, PresenceOptions{Method: method, MaxIter: 10}))
		if got := p.Prob[g.tree.Root]; !slices.Equal(got, []float64{1, 0, 1}) || !(p.LogLikelihood > -1e6) {
			t.Errorf("%s: got %v and %g", method, got, p.LogLikelihood)
		}
	}
}

func TestPresenceStopsWithItsBest(t *testing.T) {
	c := readHistories(t).Presence[6]
	for _, method := range []AncestorMethod{Gibbs, ELBO} {
		ctx, cancel := context.WithCancel(t.Context())
		p, err := InferPresence(ctx, gapsOf(c.Tree, c.Leaves), c.Rates, PresenceOptions{Method: method, Progress: func(PresenceStep) { cancel() }})
		if !errors.Is(err, context.Canceled) || p.Called == nil || p.Iterations != 1 || p.Converged {
			t.Errorf("%s: got %v after %d sweeps", method, err, p.Iterations)
		}
	}
}

func TestLogJointRefusesBadHistories(t *testing.T) {
	tips := map[string]string{"a": "1", "b": "0", "c": "1"}
	g := gapsOf("((a:1,b:1)x:1,c:1)r;", tips)
	for phrase, present := range map[string][][]bool{
		"on both sides": presentRows(g.tree, '0', tips, map[string]string{"x": "0", "r": "1"}),
		"differs":       presentRows(g.tree, '?', tips, map[string]string{"x": "1", "r": "1"}),
		"0 sites":       presentRows(g.tree, '0', tips),
		"0 rows":        nil,
	} {
		if _, err := g.LogJoint(pfamRates, present); err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got %v, want %q", err, phrase)
		}
	}
}

func BenchmarkInferPresence(b *testing.B) {
	for _, tips := range []int{20, 200, 2000} {
		rng := rand.New(rand.NewPCG(1, 1))
		h, m := familyOfLength(rng, joinAtRandom(rng, tips, 2, 0.05), 0.03, 300)
		g := orPanic(NewGaps(h.Tips(), seq.Protein, h.Tree))
		for _, method := range []AncestorMethod{Gibbs, ELBO, Felsenstein3, Fitch} {
			b.Run(fmt.Sprintf("%s/tips=%d", method, tips), func(b *testing.B) {
				for b.Loop() {
					orPanic(InferPresence(b.Context(), g, m.Rates(), PresenceOptions{Method: method}))
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(g.parents)*g.sites), "ns/cell")
			})
		}
	}
}
