package pairhmm

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
)

// randomProblem has weights whose logarithms spread over the given range.
func randomProblem(rng *rand.Rand, lx, ly int, spread float64) *Problem {
	p := &Problem{Letters: 5, Odds: make([]float64, 25), X: make([]int32, lx), Y: make([]int32, ly)}
	for from := S; from <= D; from++ {
		sum := 0.0
		for to := M; to <= E; to++ {
			p.Trans[from][to] = math.Exp(-spread * rng.Float64())
			sum += p.Trans[from][to]
		}
		for to := M; to <= E; to++ {
			p.Trans[from][to] /= sum
		}
	}
	for k := range p.Odds {
		p.Odds[k] = math.Exp(3 - spread*rng.Float64())
	}
	for _, s := range [][]int32{p.X, p.Y} {
		for k := range s {
			s[k] = rng.Int32N(5)
		}
	}
	return p
}

// enumerate calls visit with every alignment and its weight.
func enumerate(p *Problem, visit func(path []uint8, weight float64)) {
	var walk func(i, j, state int, path []uint8, weight float64)
	walk = func(i, j, state int, path []uint8, weight float64) {
		to := p.Trans[state]
		if i == len(p.X) && j == len(p.Y) {
			visit(path, weight*to[E])
		}
		if i < len(p.X) && j < len(p.Y) {
			walk(i+1, j+1, M, append(path, M), weight*to[M]*p.Odds[int(p.X[i])*p.Letters+int(p.Y[j])])
		}
		if j < len(p.Y) {
			walk(i, j+1, I, append(path, I), weight*to[I])
		}
		if i < len(p.X) {
			walk(i+1, j, D, append(path, D), weight*to[D])
		}
	}
	walk(0, 0, S, nil, 1)
}

// addPath adds weight to the count of all that path uses.
func addPath(c *Counts, posterior map[[2]int]float64, p *Problem, path []uint8, weight float64) {
	i, j, state := 0, 0, uint8(S)
	for _, next := range path {
		c.Trans[state][next] += weight
		switch state = next; state {
		case M:
			c.Matches[int(p.X[i])*p.Letters+int(p.Y[j])] += weight
			posterior[[2]int{i, j}] += weight
			i, j = i+1, j+1
		case I:
			c.Inserts[p.Y[j]] += weight
			j++
		case D:
			i++
		}
	}
	c.Trans[state][E] += weight
}

func near(t *testing.T, what string, got, want, tol float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tol*(math.Abs(want)+1e-12)) {
		t.Fatalf("%s = %v, want %v", what, got, want)
	}
}

func nearCounts(t *testing.T, what string, got, want *Counts, tol float64) {
	t.Helper()
	for from := range got.Trans {
		for to := range got.Trans {
			near(t, fmt.Sprint(what, " transitions ", from, to), got.Trans[from][to], want.Trans[from][to], tol)
		}
	}
	for k := range want.Matches {
		near(t, what+" matches", got.Matches[k], want.Matches[k], tol)
	}
	for k := range want.Inserts {
		near(t, what+" inserts", got.Inserts[k], want.Inserts[k], tol)
	}
}

func TestAgainstEnumeration(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	workspaces := []*Workspace{{}, {Portable: true}}
	for n := range 3 * 6 * 7 {
		p := randomProblem(rng, n%6, n/6%7, 8)
		if n >= 2*6*7 {
			p.Trans[I][D] = 0 // which only logarithms can handle
		}
		var total, best float64
		enumerate(p, func(_ []uint8, weight float64) { total, best = total+weight, max(best, weight) })
		want := Counts{Matches: make([]float64, 25), Inserts: make([]float64, 5)}
		posterior, weights := map[[2]int]float64{}, map[string]float64{}
		enumerate(p, func(path []uint8, weight float64) {
			addPath(&want, posterior, p, path, weight/total)
			weights[string(path)] = weight
		})
		for _, w := range workspaces {
			what := fmt.Sprintf("case %d, portable %v:", n, w.Portable)
			var got Counts
			near(t, what+" Forward", math.Exp(w.Forward(p)), total, 1e-12)
			near(t, what+" Expect", math.Exp(w.Expect(p, &got)), total, 1e-12)
			nearCounts(t, what, &got, &want, 1e-12)
			visited := 0
			w.Posteriors(p, 0, func(i, j int, prob float64) {
				visited++
				near(t, what+" posterior", prob, posterior[[2]int{i, j}], 1e-12)
			})
			near(t, what+" visits", float64(visited), float64(len(p.X)*len(p.Y)), 0)
			path, score := w.Viterbi(p)
			near(t, what+" Viterbi", math.Exp(score), best, 1e-12)
			near(t, what+" Viterbi path", weights[string(path)], best, 1e-12)
		}
	}
}

func TestScaledKernelsMatchLogarithms(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	var w Workspace
	for n := range 80 {
		lx, ly := rng.IntN(90), rng.IntN(90)
		switch n {
		case 0:
			lx, ly = 700, 300 // checkpointed
		case 1, 2, 3, 4:
			ly = n
		}
		p := randomProblem(rng, lx, ly, []float64{3, 10, 30, 60}[n%4])
		var want Counts
		total := w.expect(p, &logKernel, &want)
		for _, w.Portable = range []bool{false, true} {
			if w.summingKernel(p).logs {
				t.Fatalf("case %d is not scaled", n)
			}
			var got Counts
			what := fmt.Sprintf("case %d, portable %v:", n, w.Portable)
			near(t, what+" Forward", w.Forward(p), total, 1e-12)
			near(t, what+" Expect", w.Expect(p, &got), total, 1e-12)
			nearCounts(t, what, &got, &want, 1e-9)
		}
	}
}

func TestSamplesFollowTheWeights(t *testing.T) {
	const draws = 20000
	rng := rand.New(rand.NewPCG(3, 3))
	for _, logs := range []bool{false, true} {
		p := randomProblem(rng, 3, 4, 2)
		if logs {
			p.Trans[D][I] = 0
		}
		paths, total := new(Workspace).Sample(p, rng, draws)
		seen := map[string]float64{}
		for _, path := range paths {
			seen[string(path)]++
		}
		enumerate(p, func(path []uint8, weight float64) {
			want := draws * weight / math.Exp(total)
			if got := seen[string(path)]; math.Abs(got-want) > 5*math.Sqrt(want)+min(1, 1e6*want) {
				t.Errorf("path %v drawn %v times, want about %.1f", path, got, want)
			}
		})
	}
}

func TestCheckpointedViterbiPathHasItsScore(t *testing.T) {
	p := randomProblem(rand.New(rand.NewPCG(4, 4)), 600, 500, 5)
	path, score := new(Workspace).Viterbi(p)
	c := Counts{Matches: make([]float64, 25), Inserts: make([]float64, 5)}
	addPath(&c, map[[2]int]float64{}, p, path, 1)
	sum := 0.0
	for from := S; from <= D; from++ {
		for to := M; to <= E; to++ {
			sum += c.Trans[from][to] * math.Log(p.Trans[from][to])
		}
	}
	for k, n := range c.Matches {
		sum += n * math.Log(p.Odds[k])
	}
	near(t, "score of the path", sum, score, 1e-12)
}

func BenchmarkExpect(b *testing.B) {
	for _, n := range []int{50, 100, 300, 1000} {
		p := randomProblem(rand.New(rand.NewPCG(5, 5)), n, n, 5)
		for _, w := range []*Workspace{{}, {Portable: true}} {
			b.Run(fmt.Sprintf("length=%d/portable=%v", n, w.Portable), func(b *testing.B) {
				var c Counts
				for b.Loop() {
					w.Expect(p, &c)
				}
				b.ReportMetric(float64(b.N*n*n)/1e6/b.Elapsed().Seconds(), "Mcells/s")
			})
		}
	}
}
