package tkf

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/internal/sparsehmm"
	"github.com/ramus-phylo/ramus/internal/testenv"
	"github.com/ramus-phylo/ramus/seq"
)

// logSpace is the slow twin of MixDomAligner: the dense pair HMM, with a
// logarithm for each state of each cell. It takes no ambiguity codes.
type logSpace struct {
	p     Pair
	a     [][]float64
	emits []State     // by state of a
	logs  [][]float64 // by state, at [x*size+y], with 0 for a letter not emitted
	size  int
}

func newLogSpace(m *MixDom, p Pair) *logSpace {
	l := &logSpace{p: p, a: must(m.PairHMM(p.Time)), emits: []State{Start}, logs: [][]float64{nil}, size: m.Alphabet().Size()}
	for _, d := range m.params.Domains {
		for _, emits := range []State{Match, Insert, Delete, Insert, Delete} {
			for _, f := range d.Fragments {
				probs := make([]float64, l.size*l.size)
				for c, subst := range m.params.Classes {
					for xy, change := range subst.Transition(nil, p.Time) {
						x, y := subst.Freq(xy/l.size), subst.Freq(xy%l.size)
						probs[xy] += f.Classes[c] * map[State]float64{Match: x * change, Insert: y, Delete: x}[emits]
					}
				}
				for k, prob := range probs {
					probs[k] = math.Log(prob)
				}
				l.emits, l.logs = append(l.emits, emits), append(l.logs, probs)
			}
		}
	}
	return l
}

// step returns the cell that state s leads to from (i,j), and its log emission.
func (l *logSpace) step(s, i, j int) (toI, toJ int, logEmit float64) {
	xy := 0
	if l.emits[s] != Insert {
		if i++; i > len(l.p.X) {
			return i, j, math.Inf(-1)
		}
		xy += int(l.p.X[i-1]) * l.size
	}
	if l.emits[s] != Delete {
		if j++; j > len(l.p.Y) {
			return i, j, math.Inf(-1)
		}
		xy += int(l.p.Y[j-1])
	}
	return i, j, l.logs[s][xy]
}

// forward returns the log-likelihood and the last `rows` rows of the matrix, row
// i at i%rows. With best set it is the Viterbi algorithm.
func (l *logSpace) forward(rows int, best bool) (total float64, cell func(i, j int) []float64) {
	n, columns := len(l.emits), len(l.p.Y)+1
	f := slices.Repeat([]float64{math.Inf(-1)}, rows*columns*n)
	cell = func(i, j int) []float64 { return f[(i%rows*columns+j)*n:][:n] }
	cell(0, 0)[0] = 0
	onward := make([]float64, n+1)
	for i := range len(l.p.X) + 1 {
		for j := range columns {
			here := cell(i, j)
			top := max(slices.Max(here), -math.MaxFloat64)
			clear(onward)
			for from, v := range here {
				if weight := math.Exp(v - top); !best {
					floats.AddScaled(onward, weight, l.a[from])
				} else {
					for to, a := range l.a[from] {
						onward[to] = max(onward[to], weight*a)
					}
				}
			}
			for s := 1; s < n; s++ {
				if toI, toJ, emit := l.step(s, i, j); toI <= len(l.p.X) && toJ < columns {
					cell(toI, toJ)[s] = top + math.Log(onward[s]) + emit
				}
			}
			total = top + math.Log(onward[n])
		}
		if rows <= len(l.p.X) && i == 0 {
			cell(0, 0)[0] = math.Inf(-1) // the row will be used again
		}
	}
	return total, cell
}

// posteriors returns the log-likelihood, the expected visits to each state, and
// the probability that x[i] matches y[j] at [i*len(y)+j].
func (l *logSpace) posteriors() (total float64, visits, matches []float64) {
	lx, ly, n := len(l.p.X), len(l.p.Y), len(l.emits)
	total, f := l.forward(lx+1, false)
	visits, matches = make([]float64, n), make([]float64, lx*ly)
	b, via := make([]float64, 2*(ly+1)*n), make([]float64, n+1)
	for i := lx; i >= 0; i-- {
		for j := ly; j >= 0; j-- {
			via[0], via[n] = math.Inf(-1), math.Inf(-1)
			if i == lx && j == ly {
				via[n] = 0
			}
			for s := 1; s < n; s++ {
				toI, toJ, emit := l.step(s, i, j)
				if via[s] = emit; toI <= lx && toJ <= ly {
					via[s] += b[(toI%2*(ly+1)+toJ)*n+s]
				}
			}
			top := max(slices.Max(via), -math.MaxFloat64)
			for s, v := range via {
				via[s] = math.Exp(v - top)
			}
			for s := range n {
				back := top + math.Log(floats.Dot(l.a[s], via))
				b[(i%2*(ly+1)+j)*n+s] = back
				prob := math.Exp(f(i, j)[s] + back - total)
				visits[s] += prob
				if l.emits[s] == Match && i > 0 && j > 0 {
					matches[(i-1)*ly+j-1] += prob
				}
			}
		}
	}
	return total, visits, matches
}

// checkAgainstLogSpace compares all that both kernels compute with the slow twin.
func checkAgainstLogSpace(t *testing.T, name string, m *MixDom, p Pair) {
	t.Helper()
	twin := newLogSpace(m, p)
	total, visits, matches := twin.posteriors()
	best, _ := twin.forward(len(p.X)+1, true)
	sites := make([]float64, m.types)
	for s, n := range visits[1:] {
		sites[s/(len(kinds)*m.fragments)*m.fragments+s%m.fragments] += n
	}
	bothMixDomKernels(t, name, m, func(t *testing.T, a *MixDomAligner) {
		var c MixDomCounts
		within(t, "Forward", must(a.LogJoint(p)), total, 1e-12, 1)
		within(t, "Forward-Backward", must(a.Expect(p, &c)), total, 1e-12, 1)
		for d, domain := range c.Domains {
			for f, got := range domain.Fragments {
				within(t, "sites by class", floats.Sum(got.Classes), sites[d*m.fragments+f], 1e-9, 1)
				within(t, "sites by what follows", floats.Sum(got.Next)+got.Last, sites[d*m.fragments+f], 1e-9, 1)
			}
		}
		got := make([]float64, len(matches))
		for _, match := range must(a.Posteriors(p, 0)) {
			got[match.I*len(p.Y)+match.J] = match.Prob
		}
		within(t, "error of the posteriors", floats.Distance(got, matches, math.Inf(1)), 0, 1e-9, 1)

		path, labels, score, err := a.Annotate(p)
		within(t, "Viterbi", must(score, err), best, 1e-12, 1)
		state, i, j, sum := 0, 0, 0, 0.0
		for k, label := range labels {
			kind := slices.Index(kinds[:], struct{ domain, fragment State }{label.Fate, path[k]})
			next := 1 + (label.Domain*len(kinds)+kind)*m.fragments + label.Fragment
			var emit float64
			i, j, emit = twin.step(next, i, j)
			sum, state = sum+math.Log(twin.a[state][next])+emit, next
		}
		within(t, "score of the Viterbi path", sum+math.Log(twin.a[state][len(twin.a)-1]), best, 1e-12, 1)
	})
}

// randomMixDom draws a model on DNA. Some of its probabilities are zero.
func randomMixDom(rng *rand.Rand, domains, fragments, classes int) *MixDom {
	probs := func(n int) []float64 {
		p := make([]float64, n)
		for k := range p {
			p[k] = max(0, rng.ExpFloat64()-0.2)
		}
		p[n-1] += 0.01
		floats.Scale(1/floats.Sum(p), p)
		return p
	}
	rates := func() (lambda, mu float64) {
		mu = math.Exp(-5 * rng.Float64())
		return mu * (1 - math.Exp(-0.01-8*rng.Float64())), mu
	}
	var p MixDomParams
	p.Lambda, p.Mu = rates()
	for range classes {
		p.Classes = append(p.Classes, must(ctmc.New(seq.DNA, []float64{1, 3 * rng.Float64(), 1, rng.Float64(), 2, 1}, []float64{0.1, 0.2, 0.3, 0.4})))
	}
	for _, weight := range probs(domains) {
		d := Domain{Weight: weight}
		d.Lambda, d.Mu = rates()
		for _, weight := range probs(fragments) {
			d.Fragments = append(d.Fragments, Fragment{weight, probs(fragments + 1)[:fragments], probs(classes)})
		}
		p.Domains = append(p.Domains, d)
	}
	return must(NewMixDom(p))
}

func randomDNA(rng *rand.Rand, n int) []seq.Symbol {
	x := make([]seq.Symbol, n)
	for i := range x {
		x[i] = seq.Symbol(rng.IntN(4))
	}
	return x
}

func TestMixDomAgainstLogSpace(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 8))
	for k := range 30 {
		m := randomMixDom(rng, 1+rng.IntN(3), 1+rng.IntN(3), 1+rng.IntN(2))
		p := Pair{X: randomDNA(rng, rng.IntN(45)), Y: randomDNA(rng, rng.IntN(45)), Time: []float64{1e-50, 1e-6, 0.1, 1, 100}[k%5]}
		switch k % 7 {
		case 0:
			p.Y, p.Time = p.X, 0
		case 1:
			p.X = nil
		case 2:
			p.Y = nil
		}
		checkAgainstLogSpace(t, fmt.Sprint(k), m, p)
	}
}

// plainMixDom has few states, to spare the slow twin, and makes long gaps dear.
func plainMixDom() *MixDom {
	hky := must(ctmc.HKY85(3, []float64{0.3, 0.2, 0.15, 0.35}))
	return must(NewMixDom(MixDomParams{Lambda: 0.009, Mu: 0.01, Classes: []*ctmc.Model{hky, must(hky.Scaled(3))}, Domains: []Domain{
		{0.7, 0.0199, 0.02, []Fragment{{1, []float64{0.5}, []float64{0.9, 0.1}}}},
		{0.3, 0.19, 0.2, []Fragment{{1, []float64{0.3}, []float64{0.2, 0.8}}}},
	}}))
}

// This pair takes three levels of checkpoints, and its path bends.
func TestMixDomLongInsertion(t *testing.T) {
	rng := rand.New(rand.NewPCG(9, 10))
	x := randomDNA(rng, 70)
	checkAgainstLogSpace(t, "insertion", plainMixDom(), Pair{X: x, Y: slices.Concat(x[:30], randomDNA(rng, 1000), x[30:]), Time: 0.05})
}

func TestMixDomLongPairs(t *testing.T) {
	testenv.Long(t)
	m := plainMixDom()
	for _, name := range []string{"lopsided", "overhang", "unrelated", "insertion"} {
		var letters []string
		text := must(os.ReadFile(testenv.Data(t, "pairs/"+name+".fa")))
		for s, err := range seq.Scan(strings.NewReader(string(text)), seq.ReadOptions{}) {
			letters = append(letters, must(s, err).Letters)
		}
		p := dnaPair(letters[0], letters[1], 0.1)
		want, _ := newLogSpace(m, p).forward(2, false)
		a, c := NewMixDomAligner(m), new(MixDomCounts)
		got := must(a.Expect(p, c))
		t.Logf("%s: %d x %d, log-likelihood %.9f, relative error %.1g", name, len(p.X), len(p.Y), got, got/want-1)
		within(t, name, got, want, 1e-11, 0)
		// Each residue's posteriors sum to 1 only if both passes are right.
		residues := 0.0
		for _, class := range c.Classes {
			residues += 2*floats.Sum(class.Matches) + floats.Sum(class.Unmatched)
		}
		within(t, name+" residues", residues, float64(len(p.X)+len(p.Y)), 1e-11, 0)
	}
}

// proteinMixDom has 3 domain types, 2 fragment types and 6 classes, and about
// the rates of proteinPair.
func proteinMixDom() *MixDom {
	p := MixDomParams{Lambda: 0.012, Mu: 0.014}
	for _, rate := range []float64{0.3, 0.5, 0.8, 1, 1.5, 2} {
		p.Classes = append(p.Classes, must(ctmc.LG().Scaled(rate)))
	}
	for _, mu := range []float64{0.01, 0.03, 0.09} {
		p.Domains = append(p.Domains, Domain{1.0 / 3, 0.95 * mu, mu, []Fragment{
			{0.5, []float64{0.45, 0.05}, nil}, {0.5, []float64{0.1, 0.7}, nil},
		}})
	}
	return must(NewMixDom(p))
}

// densify replaces the network of a prepared aligner with the dense matrix.
func densify(a *MixDomAligner, t float64) *sparsehmm.Problem {
	m, hmm, problem := a.model, must(a.model.PairHMM(t)), a.problem
	problem.Nodes, problem.Edges = problem.Start()+2, nil
	nodes := []int{problem.Start()}
	for d := range m.params.Domains {
		for kind := range kinds {
			for f := range m.fragments {
				nodes = append(nodes, a.network.state(kind, d, f))
			}
		}
	}
	nodes = append(nodes, problem.End())
	for from, row := range hmm[:len(hmm)-1] {
		for to := 1; to < len(row); to++ {
			problem.Edges = append(problem.Edges, sparsehmm.Edge{From: nodes[from], To: nodes[to], Weight: row[to]})
		}
	}
	return &problem
}

// BenchmarkMixDom times the whole E-step beside the dynamic programming alone on
// the dense matrix, for which the same kernels are used.
func BenchmarkMixDom(b *testing.B) {
	const n = 300
	m := proteinMixDom()
	_, p := proteinPair(n)
	for _, portable := range []bool{false, true} {
		a, c := NewMixDomAligner(m), new(MixDomCounts)
		a.dp.Portable = portable
		want := must(a.Expect(p, c))
		dense := densify(a, p.Time)
		for _, task := range []struct {
			name string
			run  func() float64
		}{
			{"forward", func() float64 { return must(a.LogJoint(p)) }},
			{"expect", func() float64 { return must(a.Expect(p, c)) }},
			{"dense", func() float64 { return a.dp.Expect(dense, &a.raw) }},
		} {
			b.Run(fmt.Sprintf("%s/portable=%v", task.name, portable), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if got := task.run(); math.Abs(got-want) > 1e-9 {
						b.Fatalf("log-likelihood %v, want %v", got, want)
					}
				}
				b.ReportMetric(float64(b.N*n*n)/1e6/b.Elapsed().Seconds(), "Mcells/s")
			})
		}
	}
}
