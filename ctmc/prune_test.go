package ctmc

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"gonum.org/v1/gonum/floats"
	"pgregory.net/rapid"

	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tree"
)

func sure[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A history is a tree with a row of symbols at every node.
type history struct {
	tree    *tree.Tree
	mixture *Mixture
	rows    [][]seq.Symbol
}

func (h history) pruner(threads int) *Pruner {
	var rows [][]seq.Symbol
	for _, v := range h.tree.Tips() {
		rows = append(rows, h.rows[v])
	}
	return sure(NewPruner(sure(PatternsOf(h.mixture.Alphabet(), h.tree.TipNames(), rows)), h.tree, threads))
}

func (h history) lengths() (lengths []float64) {
	for _, n := range h.tree.Nodes {
		lengths = append(lengths, n.Length)
	}
	return lengths
}

// slowSite is the textbook recursion, in logarithms. It returns the joint
// log-probability of a site and each class, with node pinned to state if node
// is not -1.
func (h history) slowSite(site, node, state int) (joint []float64) {
	a := h.mixture.Alphabet()
	n := a.Size()
	for _, c := range h.mixture.Classes() {
		below, terms := make([][]float64, len(h.tree.Nodes)), make([]float64, n)
		for _, v := range h.tree.Postorder() {
			below[v] = make([]float64, n)
			for i := range n {
				if v == node && i != state || h.tree.Nodes[v].IsTip() && a.States(h.rows[v][site])>>i&1 == 0 {
					below[v][i] = math.Inf(-1)
				}
			}
			for _, kid := range h.tree.Nodes[v].Children {
				p := c.Model.Transition(nil, c.Rate*h.tree.Nodes[kid].Length)
				for i := range n {
					for j := range n {
						terms[j] = math.Log(p[i*n+j]) + below[kid][j]
					}
					below[v][i] += floats.LogSumExp(terms)
				}
			}
		}
		for i := range n {
			terms[i] = math.Log(c.Weight*c.Model.Freq(i)) + below[h.tree.Root][i]
		}
		joint = append(joint, floats.LogSumExp(terms))
	}
	return joint
}

// growTree attaches each node to one of the nodes before it, which gives
// polytomies and nodes with a single child.
func growTree(nodes int, parent func(v int) int, length func() float64) *tree.Tree {
	t := &tree.Tree{Nodes: make([]tree.Node, nodes)}
	for v := range t.Nodes {
		t.Nodes[v].Label, t.Nodes[v].Length, t.Nodes[v].HasLength = fmt.Sprint("n", v), length(), true
		if v > 0 {
			p := &t.Nodes[parent(v)]
			p.Children = append(p.Children, v)
		}
	}
	return t
}

func evolveOn(rng *rand.Rand, t *tree.Tree, m *Mixture, sitesPerClass int) history {
	h, parents := history{t, m, make([][]seq.Symbol, len(t.Nodes))}, t.Parents()
	for _, v := range t.Preorder() {
		for k, c := range m.Classes() {
			part := make([]seq.Symbol, sitesPerClass)
			if v == t.Root {
				for i := range part {
					part[i] = c.Model.Draw(rng)
				}
			} else {
				c.Model.Evolve(rng, part, h.rows[parents[v]][k*sitesPerClass:][:sitesPerClass], c.Rate*t.Nodes[v].Length)
			}
			h.rows[v] = append(h.rows[v], part...)
		}
	}
	return h
}

// awkwardHistory has zero lengths, invariant sites, an absent state, gaps and
// ambiguity codes.
func awkwardHistory(rng *rand.Rand, a *seq.Alphabet, nodes int) history {
	positives := func(n int) []float64 {
		x := make([]float64, n)
		for i := range x {
			x[i] = 0.05 + rng.Float64()
		}
		return x
	}
	var classes []Class
	for range 1 + rng.IntN(2) {
		freqs := positives(a.Size())
		freqs[0] *= float64(rng.IntN(3))
		floats.Scale(1/floats.Sum(freqs), freqs)
		classes = append(classes, Class{sure(GTR(a, positives(numPairs(a.Size())), freqs)), 1, 0.1 + rng.Float64()})
	}
	rates := []float64{1.5, 0, 0.2}[:1+rng.IntN(3)]
	reach := 1 + rng.IntN(nodes)
	t := growTree(nodes, func(v int) int { return rng.IntN(min(v, reach)) }, func() float64 { return float64(rng.IntN(5)) * (0.01 + rng.Float64()/5) })
	h := evolveOn(rng, t, sure(sure(NewMixture(classes...)).WithRates(rates, positives(len(rates)))), 2)
	for _, row := range h.rows {
		for site, state := range row {
			if code := seq.Symbol(rng.IntN(a.NumSymbols())); a.States(code)>>state&1 == 1 {
				row[site] = code
			} else if rng.IntN(10) == 0 {
				row[site] = seq.Gap
			}
		}
	}
	return h
}

func drawHistory(t *rapid.T) (history, *rand.Rand) {
	rng := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 1))
	a := []*seq.Alphabet{seq.DNA, seq.DNA, seq.Binary, sure(seq.NewAlphabet("abcde"))}[rng.IntN(4)]
	return awkwardHistory(rng, a, 1+rng.IntN(14)), rng
}

func near(got, want, tolerance float64) bool {
	return math.Abs(got-want) <= tolerance*(1+math.Abs(want))
}

func checkAgainstSlow(t rapid.TB, h history, node, site int) {
	ctx, p := context.Background(), h.pruner(1)
	sites, total := sure(p.Sites(ctx, h.mixture, nil)), 0.0
	for site, got := range sites.LogLikelihoods {
		joint := h.slowSite(site, -1, 0)
		want, rate := floats.LogSumExp(joint), 0.0
		for k, c := range h.mixture.Classes() {
			share := math.Exp(joint[k] - want)
			if rate += share * c.Rate * c.Model.MeanRate(); !near(sites.Posteriors[site][k], share, 1e-8) {
				t.Fatalf("site %d, class %d: posterior %g, want %g", site, k, sites.Posteriors[site][k], share)
			}
		}
		if total += want; !near(got, want, 1e-11) || !near(sites.Rates[site], rate, 1e-8) {
			t.Fatalf("site %d: log-likelihood %g and rate %g, want %g and %g", site, got, sites.Rates[site], want, rate)
		}
	}
	if got := sure(p.LogLikelihood(ctx, h.mixture, nil)); !near(got, total, 1e-11) {
		t.Fatalf("log-likelihood %g, want %g", got, total)
	}
	marginal := sure(p.Marginals(ctx, h.mixture, nil)).At(node, site)
	if (marginal == nil) != h.tree.Nodes[node].IsTip() {
		t.Fatalf("node %d has the marginal %v", node, marginal)
	}
	for state, got := range marginal[:min(len(marginal), 5)] {
		if want := math.Exp(floats.LogSumExp(h.slowSite(site, node, state)) - sites.LogLikelihoods[site]); !near(got, want, 1e-8) {
			t.Fatalf("node %d, site %d, state %d: marginal %g, want %g", node, site, state, got, want)
		}
	}
}

func TestPruningMatchesTheTextbook(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h, rng := drawHistory(t)
		checkAgainstSlow(t, h, rng.IntN(len(h.rows)), rng.IntN(len(h.rows[0])))
	})
	for _, a := range []*seq.Alphabet{seq.Protein, sure(seq.Codons(1)), sure(seq.Codons(2))} {
		h := awkwardHistory(rand.New(rand.NewPCG(3, 4)), a, 8)
		checkAgainstSlow(t, h, 0, 1)
		checkGradient(t, h, rand.New(rand.NewPCG(5, 6)))
	}
}

// checkGradient compares the derivative along a random direction, in every
// length and every parameter of every class, with a central difference.
func checkGradient(t rapid.TB, h history, rng *rand.Rand) {
	ctx, p := context.Background(), h.pruner(1)
	s := sure(p.Expect(ctx, h.mixture, nil))
	seed, normalized, want := rng.Uint64(), rng.IntN(2) == 0, 0.0
	moved := func(step float64) float64 {
		direction := rand.New(rand.NewPCG(seed, 0))
		want = 0
		move := func(x, gradient []float64) []float64 {
			for i := range x {
				d := direction.NormFloat64()
				x[i] *= math.Exp(step * d)
				want += d * gradient[i]
			}
			return x
		}
		classes := h.mixture.Classes()
		for k, c := range classes {
			g := s.Classes[k].Gradient(c.Model)
			if normalized {
				g = s.Classes[k].NormalizedGradient(c.Model)
			}
			freqs := move(c.Model.Freqs(), g.LogitFreqs)
			floats.Scale(1/floats.Sum(freqs), freqs)
			if classes[k].Model = sure(c.Model.With(move(c.Model.Exchange(), g.LogExchange), freqs)); normalized {
				classes[k].Model = classes[k].Model.Normalized()
			}
			classes[k].Rate = move([]float64{c.Rate}, []float64{g.LogRate})[0]
		}
		return sure(p.LogLikelihood(ctx, sure(NewMixture(classes...)), move(h.lengths(), s.LengthGradient())))
	}
	const step = 1e-5
	if got := (moved(step) - moved(-step)) / (2 * step); !near(got, want, 1e-5) {
		t.Fatalf("the log-likelihood has slope %g, but the gradient gives %g", got, want)
	}
}

func TestGradientMatchesDifferences(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h, rng := drawHistory(t)
		checkGradient(t, h, rng)
	})
}

func TestNoUnderflow(t *testing.T) {
	const nodes = 3001
	m := sure(sure(HKY85(3, []float64{0.1, 0.2, 0.3, 0.4})).Mixture().WithRates([]float64{0.05, 3}, nil))
	for name, parent := range map[string]func(int) int{
		"balanced": func(v int) int { return (v - 1) / 2 },
		"ladder":   func(v int) int { return (v - 1) / 2 * 2 },
		"star":     func(int) int { return 0 },
	} {
		t.Run(name, func(t *testing.T) {
			rng := rand.New(rand.NewPCG(7, 8))
			h := evolveOn(rng, growTree(nodes, parent, func() float64 { return 0.3 }), m, 1)
			if got := h.slowSite(1, -1, 0)[1]; got > -1000 {
				t.Fatalf("a log-likelihood of %g tests no scaling", got)
			}
			checkAgainstSlow(t, h, 0, 1)
			checkGradient(t, h, rng)
		})
	}
}

// The first tips put C out of the range of a float64, and the rest bring it back.
func TestPolytomyThatChangesItsMind(t *testing.T) {
	for name, parent := range map[string]func(int) int{
		"star":         func(int) int { return 0 },
		"zero lengths": func(v int) int { return (v - 1) / 2 },
	} {
		t.Run(name, func(t *testing.T) {
			h := history{growTree(1001, parent, func() float64 { return 0 }), JC69(seq.DNA).Mixture(), make([][]seq.Symbol, 1001)}
			tips := h.tree.Tips()
			for i, v := range tips {
				h.tree.Nodes[v].Length, h.rows[v] = 1e-4, []seq.Symbol{seq.Symbol(min(1, 3*i/len(tips)))}
			}
			checkAgainstSlow(t, h, 0, 0)
			checkGradient(t, h, rand.New(rand.NewPCG(1, 1)))
		})
	}
}

func manyPatterns(m *Model, tips, sites int) history {
	t := growTree(2*tips-1, func(v int) int { return (v - 1) / 2 }, func() float64 { return 0.15 })
	return evolveOn(rand.New(rand.NewPCG(9, 10)), t, sure(m.Mixture().WithRates(sure(GammaRates(1, 4)), nil)), sites/4)
}

func TestBlocksAndThreadsChangeNothing(t *testing.T) {
	h := manyPatterns(sure(K80(2)), 20, 5000)
	one, three := h.pruner(1), h.pruner(3)
	want := sure(one.Expect(t.Context(), h.mixture, nil))
	if len(one.plan.blocks) < 4 {
		t.Fatalf("%d blocks test too little", len(one.plan.blocks))
	}
	for range 2 {
		if diff := cmp.Diff(want, sure(three.Expect(t.Context(), h.mixture, nil)), cmpopts.IgnoreUnexported(TreeStats{})); diff != "" {
			t.Fatal(diff)
		}
	}
	checkGradient(t, h, rand.New(rand.NewPCG(1, 2)))
	last := len(h.rows[0]) - 1
	got := sure(three.Marginals(t.Context(), h.mixture, nil)).At(3, last)[2]
	if want := math.Exp(floats.LogSumExp(h.slowSite(last, 3, 2)) - floats.LogSumExp(h.slowSite(last, -1, 0))); !near(got, want, 1e-9) {
		t.Errorf("marginal %g, want %g", got, want)
	}

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := three.Expect(ctx, h.mixture, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("after cancellation: %v", err)
	}
}

func alignmentOf(rows ...string) (a seq.Alignment) {
	for _, row := range rows {
		name, letters, _ := strings.Cut(row, " ")
		a.Rows = append(a.Rows, seq.Sequence{Name: name, Letters: letters})
	}
	return a
}

func TestPruningErrors(t *testing.T) {
	data := sure(NewPatterns(alignmentOf("a AAT", "b ACT", "c ACT"), seq.DNA))
	jc := JC69(seq.DNA)
	for _, c := range []struct {
		newick  string
		model   *Model
		lengths []float64
		want    string
	}{
		{"(a:1,b:1,x:1);", jc, nil, `"x"`},
		{"(a:1,b:-1,c:1);", jc, nil, "negative"},
		{"(a:1,b,c:1);", jc, nil, "no length"},
		{"(a,b,c);", jc, []float64{1}, "1 lengths for 4 nodes"},
		{"(a,b,c);", jc, slices.Repeat([]float64{math.NaN()}, 4), "has length NaN"},
		{"(a:0,b:0,c:1);", jc, nil, "site 2 is impossible"},
		{"(a:1,b:1,c:1);", sure(F81(seq.DNA, []float64{0.5, 0.5, 0, 0})), nil, `row "a" has T, whose frequency is 0`},
		{"(a:1,b:1,c:1);", sure(GTR(seq.DNA, []float64{0, 1, 0, 0, 1, 0}, nil)), nil, "cut some states off"},
		{"(a:1,b:1,c:1);", LG(), nil, "the model is for protein"},
	} {
		p, err := NewPruner(data, sure(tree.Parse(c.newick)), 1)
		if err == nil {
			_, err = p.Expect(t.Context(), c.model.Mixture(), c.lengths)
		}
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.newick, err, c.want)
		}
	}
}

func BenchmarkExpect(b *testing.B) {
	for _, m := range []*Model{sure(K80(2)), LG(), sure(Named("GY", nil))} {
		b.Run(m.Alphabet().Name(), func(b *testing.B) {
			h := manyPatterns(m, 50, 1000)
			p := h.pruner(1)
			for b.Loop() {
				sure(p.Expect(b.Context(), h.mixture, nil))
			}
		})
	}
}
