package indel

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tkf"
	"github.com/ramus-phylo/ramus/tree"
)

func ancestorScore(m *tkf.Model, a []seq.Symbol, children []Descendant) float64 {
	prior, aligner := orPanic(m.LogSinglet(a)), tkf.NewAligner(m)
	score := prior
	for _, c := range children {
		score += orPanic(aligner.LogJoint(tkf.Pair{X: a, Y: c.Residues, Time: max(c.Time, tkf.MinTime)})) - prior
	}
	return score
}

func randomResidues(rng *rand.Rand, m *ctmc.Model, n int) []seq.Symbol {
	residues := make([]seq.Symbol, n)
	for i := range residues {
		residues[i] = m.Draw(rng)
	}
	return residues
}

func TestBeamMatchesEnumeration(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 3))
	m := orPanic(tkf.New(orPanic(ctmc.New(seq.Binary, []float64{2}, []float64{0.3, 0.7})), tkf.RatesForLength(0.2, 0.4, 5)))
	for trial := range 40 {
		children := make([]Descendant, 1+trial%4)
		for i := range children {
			children[i] = Descendant{randomResidues(rng, m.Subst(), rng.IntN(6)), 0.05 + rng.Float64()/2}
		}
		if len(children[0].Residues) > 0 && trial%3 == 0 {
			children[0].Residues[0] = seq.Binary.Unknown()
		}
		best := logZero
		for code := 1; code < 1<<8; code++ { // the leading 1 ends the sequence
			var a []seq.Symbol
			for rest := code; rest > 1; rest >>= 1 {
				a = append(a, seq.Symbol(rest&1))
			}
			best = max(best, ancestorScore(m, a, children))
		}
		wantNear(t, fmt.Sprint(children), orPanic(BeamAncestors(t.Context(), m, children, BeamOptions{}))[0].Score, best, 1e-9)
	}
}

// A long gap must not lead the search astray, whichever child has it and however
// unlikely the model makes it.
func TestBeamCrossesLongGaps(t *testing.T) {
	rng := rand.New(rand.NewPCG(4, 4))
	short := randomResidues(rng, ctmc.LG(), 40)
	long := slices.Concat(short[:20], randomResidues(rng, ctmc.LG(), 120), short[20:])
	for _, r := range []float64{0, 0.65} {
		m := orPanic(tkf.New(ctmc.LG(), tkf.RatesForLength(0.03, r, 200)))
		for _, children := range [][]Descendant{
			{{short, 0.1}, {long, 0.3}}, {{long, 0.1}, {short, 0.3}}, {{long, 0}, {short, 0.3}}, {{long, 0}, {short, 0}},
			{{long, 0.2}, {nil, 0.2}}, {{long, 0.2}, {short, 0.2}, {short, 0.2}}, {{long, 0.2}, {short, 0.2}, {long, 0.2}},
		} {
			got := orPanic(BeamAncestors(t.Context(), m, children, BeamOptions{}))[0]
			for c, child := range children {
				if copied := ancestorScore(m, child.Residues, children); got.Score < copied-1e-6 {
					t.Errorf("r = %g: %d residues score %g, and child %d of %d (%d residues at %g) scores %g",
						r, len(got.Residues), got.Score, c, len(children), len(child.Residues), child.Time, copied)
				}
			}
		}
	}
}

// Each child has lost another piece, so the ancestor is longer than any of them.
func TestBeamOutgrowsTheChildren(t *testing.T) {
	whole := randomResidues(rand.New(rand.NewPCG(5, 5)), ctmc.LG(), 120)
	var children []Descendant
	for _, first := range []int{10, 50, 90} {
		children = append(children, Descendant{slices.Concat(whole[:first], whole[first+18:]), 0.1})
	}
	got := orPanic(BeamAncestors(t.Context(), orPanic(tkf.New(ctmc.LG(), pfamRates)), children, BeamOptions{}))[0]
	if !slices.Equal(got.Residues, whole) {
		t.Errorf("got  %s\nwant %s", seq.Protein.Decode(got.Residues), seq.Protein.Decode(whole))
	}
}

func TestBeamASRBeatsTheTruth(t *testing.T) {
	rng := rand.New(rand.NewPCG(6, 6))
	h, m := familyOfLength(rng, joinAtRandom(rng, 8, 3, 0.3), 0.05, 80)
	best := orPanic(BeamASR(t.Context(), h.Tips().Rows, h.Tree, m, BeamOptions{}))
	for v, node := range h.Tree.Nodes {
		var children []Descendant
		for _, child := range node.Children {
			children = append(children, Descendant{best[child].Residues, h.Tree.Nodes[child].Length})
		}
		if children == nil {
			continue
		}
		wantNear(t, "score", best[v].Score, ancestorScore(m, best[v].Residues, children), 1e-9)
		if truth := ancestorScore(m, orPanic(seq.Protein.Residues(h.Alignment.Rows[v].Letters)), children); best[v].Score < truth {
			t.Errorf("%s scores %g, and the true ancestor %g", node.Label, best[v].Score, truth)
		}
	}
}

func TestBeamRefusesBadInput(t *testing.T) {
	m, huge := orPanic(tkf.New(ctmc.LG(), pfamRates)), make([]seq.Symbol, 20_000)
	for phrase, children := range map[string][]Descendant{
		"a child":           nil,
		"negative":          {{nil, -1}},
		"pairs of residues": {{huge, 1}, {huge, 1}},
		"tkf":               {{[]seq.Symbol{seq.Gap}, 1}},
	} {
		if _, err := BeamAncestors(t.Context(), m, children, BeamOptions{}); err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got %v, want %q", err, phrase)
		}
	}
}

func BenchmarkBeamAncestors(b *testing.B) {
	for _, length := range []int{100, 300, 1000} {
		h, m := familyOfLength(rand.New(rand.NewPCG(1, 1)), orPanic(tree.Parse("(a:0.2,b:0.3);")), 0.03, length)
		b.Run(fmt.Sprint("length=", length), func(b *testing.B) {
			for b.Loop() {
				orPanic(BeamASR(b.Context(), h.Tips().Rows, h.Tree, m, BeamOptions{}))
			}
		})
	}
}
