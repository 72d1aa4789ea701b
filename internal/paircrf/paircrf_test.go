package paircrf

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func randomWeights(rng *rand.Rand) *Weights {
	w := &Weights{Letters: 4}
	for k := range 16 {
		score := rng.NormFloat64() - 2
		if k%5 == 0 {
			score += 3.5
		}
		w.Odds = append(w.Odds, float32(math.Exp2(score)))
	}
	w.Gaps = [2]Gap{{0.1 * (rng.Float64() + 1e-3), 0.01 + 0.6*rng.Float64()}, {0.002, 0.9}}
	w.Overhangs = [2]Gap{{0.1, 0.5}, {0.01, 0.98}}
	return w
}

func randomSequence(rng *rand.Rand, n int) *Sequence {
	s := new(Sequence)
	for range n {
		s.Letters = append(s.Letters, rng.Int32N(4))
		s.Bias = append(s.Bias, rng.Float32()+0.5)
		s.Flex = append(s.Flex, 0.2+2*rng.Float32())
	}
	return s
}

// enumerate sums over every chain of matches, straight from the definition.
func enumerate(w *Weights, x, y *Sequence) map[[2]int32]float64 {
	n, m := int32(len(x.Letters)), int32(len(y.Letters))
	skip := func(gaps [2]Gap, flex float32, di, dj int32) float64 {
		switch {
		case di == 0 && dj == 0:
			return 1
		case di > 0 && dj > 0:
			return 0
		}
		k := float64(di + dj - 1)
		return float64(flex) * (gaps[0].Open*math.Pow(gaps[0].Extend, k) + gaps[1].Open*math.Pow(gaps[1].Extend, k))
	}
	probs, total := map[[2]int32]float64{}, 0.0
	var extend func(chain [][2]int32, weight float64)
	extend = func(chain [][2]int32, weight float64) {
		i, j, gaps, flex := int32(-1), int32(-1), w.Overhangs, float32(1)
		if len(chain) > 0 {
			i, j = chain[len(chain)-1][0], chain[len(chain)-1][1]
			gaps, flex = w.Gaps, x.Flex[i]*y.Flex[j]
			whole := weight * skip(w.Overhangs, 1, n-1-i, m-1-j)
			total += whole
			for _, match := range chain {
				probs[match] += whole
			}
		}
		for a := i + 1; a < n; a++ {
			for b := j + 1; b < m; b++ {
				odds := w.Odds[int(x.Letters[a])*w.Letters+int(y.Letters[b])] * x.Bias[a] * y.Bias[b]
				if gap := skip(gaps, flex, a-i-1, b-j-1); gap > 0 {
					extend(append(chain, [2]int32{a, b}), weight*gap*float64(odds))
				}
			}
		}
	}
	extend(nil, 1)
	for match := range probs {
		probs[match] /= total
	}
	return probs
}

func posteriors(tb rapid.TB, w *Workspace, weights *Weights, x, y *Sequence, least float32, anchors ...Match) map[[2]int32]float64 {
	matches, err := w.Posteriors(context.Background(), nil, weights, x, y, anchors, least)
	if err != nil {
		tb.Fatal(err)
	}
	probs := map[[2]int32]float64{}
	for _, m := range matches {
		probs[[2]int32{m.I, m.J}] = float64(m.Prob)
	}
	return probs
}

func compare(tb rapid.TB, got, want map[[2]int32]float64, tol float64) {
	tb.Helper()
	for _, probs := range []map[[2]int32]float64{got, want} {
		for match := range probs {
			if !(math.Abs(got[match]-want[match]) <= tol) {
				tb.Fatalf("match %v has probability %g, want %g", match, got[match], want[match])
			}
		}
	}
}

func TestAgainstEnumeration(t *testing.T) {
	workspaces := []*Workspace{{}, {Portable: true}, {tapeLimit: 70}}
	rapid.Check(t, func(t *rapid.T) {
		rng := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		weights, x, y := randomWeights(rng), randomSequence(rng, rng.IntN(6)), randomSequence(rng, rng.IntN(11))
		if rng.IntN(2) == 0 {
			x, y = y, x
		}
		want := enumerate(weights, x, y)
		for _, w := range workspaces {
			compare(t, posteriors(t, w, weights, x, y, 0), want, 2e-5)
		}
	})
}

func TestKernelsAndCheckpointsAgree(t *testing.T) {
	workspaces := []*Workspace{{}, {Portable: true}, {tapeLimit: 3000}}
	rapid.Check(t, func(t *rapid.T) {
		rng := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		weights, x, y := randomWeights(rng), randomSequence(rng, rng.IntN(90)), randomSequence(rng, rng.IntN(90))
		want := posteriors(t, workspaces[0], weights, x, y, 1e-5)
		for _, w := range workspaces[1:] {
			compare(t, posteriors(t, w, weights, x, y, 1e-5), want, 1e-4)
		}
	})
}

// With x = AB and y = BA, the alignment of A leads by a thousand bits before
// that of the longer B begins. A scale for each row would lose the latter.
func TestLatePathWins(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	weights := randomWeights(rng)
	a, b := randomSequence(rng, 900).Letters, randomSequence(rng, 1300).Letters
	x, y := &Sequence{Letters: slices.Concat(a, b)}, &Sequence{Letters: slices.Concat(b, a)}
	probs := posteriors(t, new(Workspace), weights, x, y, 0.5)
	alone := posteriors(t, new(Workspace), weights, &Sequence{Letters: b}, &Sequence{Letters: b}, 0.5)
	for j := int32(100); j < 1200; j++ {
		if got, want := probs[[2]int32{900 + j, j}], alone[[2]int32{j, j}]; want == 0 || math.Abs(got-want) > 1e-3 {
			t.Fatalf("residue %d of B is aligned with probability %g, but %g without A", j, got, want)
		}
	}
}

func TestAnchorsChangeNothing(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	weights := &Weights{Letters: 4, Gaps: [2]Gap{{0.005, 0.5}, {0.0005, 0.9}}, Overhangs: [2]Gap{{0.02, 0.5}, {0.01, 0.98}}}
	for k := range 16 {
		weights.Odds = append(weights.Odds, [2]float32{3.7, 0.1}[min(k%5, 1)])
	}
	draw := func(n int) []int32 { return randomSequence(rng, n).Letters }
	for range 5 {
		// y has an overhang, a long insertion, a deletion and a moved piece.
		a, b, c, moved := draw(300), draw(300), draw(200), draw(30)
		x := &Sequence{Letters: slices.Concat(moved, a, b, draw(7), c, draw(50))}
		y := &Sequence{Letters: slices.Concat(draw(80), a, draw(400), b, c, moved)}
		for range 30 {
			y.Letters[rng.IntN(len(y.Letters))] = rng.Int32N(4)
		}
		anchors := Anchors(x, y, 4)
		if len(anchors) < 6 {
			t.Fatalf("the anchors are %v", anchors)
		}
		var w Workspace
		compare(t, posteriors(t, &w, weights, x, y, 1e-4, anchors...), posteriors(t, &w, weights, x, y, 1e-4), 0.02)
		if far := Anchors(x, &Sequence{Letters: slices.Concat(draw(900), moved)}, 4); far != nil {
			t.Errorf("one shared piece gave the anchors %v", far)
		}
	}
}

func BenchmarkPosteriors(b *testing.B) {
	rng := rand.New(rand.NewPCG(1, 2))
	weights, x := randomWeights(rng), randomSequence(rng, 300)
	for name, w := range map[string]*Workspace{"vector": {}, "portable": {Portable: true}} {
		b.Run(name, func(b *testing.B) {
			var matches []Match
			for b.Loop() {
				matches, _ = w.Posteriors(b.Context(), matches[:0], weights, x, x, nil, 0.01)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/300/300, "ns/cell")
		})
	}
}
