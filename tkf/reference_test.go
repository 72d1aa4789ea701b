package tkf

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/internal/testenv"
	"github.com/ramus-phylo/ramus/seq"
)

// The values in testdata/reference.json come from an independent program that
// uses the textbook formulas and numerical derivatives at 60 digits or more.
type reference struct {
	Models map[string]struct {
		Alphabet string
		Pi       []float64
		Exchange [][]float64
	}
	Transitions []struct {
		Rates
		T, Alpha, Beta, Gamma float64
		NotAlpha              float64 `json:"not_alpha"`
		NotBeta               float64 `json:"not_beta"`
		NotGamma              float64 `json:"not_gamma"`
		Pair                  *Transitions
		WFST                  WFST
		First                 Transitions `json:"t_dlog"`
		Second                Transitions `json:"t2_d2log"`
		Paths                 map[string]struct{ B, D, S float64 }
	}
	Pairs, Long []referencePair
}

type referencePair struct {
	Rates
	Name, Model, X, Y, File string
	Swap                    bool
	T                       float64
	LogJoint                float64 `json:"log_joint"`
	LogConditional          float64 `json:"log_conditional"`
	LogViterbi              float64 `json:"log_viterbi"`
	Counts                  Transitions
	Matches                 [][]float64 `json:"match_counts"`
	Stats                   struct{ B, D, S, L, M, T, F, E float64 }
	V, W                    []float64
	U                       [][]float64
	DQ                      float64     `json:"dQ_dt"`
	D2Q                     float64     `json:"d2Q_dt2"`
	Posterior               [][]float64 `json:"match_posterior"`
	BestT                   float64     `json:"best_t"`
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (ref *reference) build(c referencePair) (*Model, Pair) {
	m := ref.Models[c.Model]
	alphabet := seq.DNA
	if len(m.Pi) == 20 {
		alphabet = seq.Protein
	}
	var exchange []float64
	for a, row := range m.Exchange {
		exchange = append(exchange, row[a+1:]...)
	}
	return must(New(must(ctmc.New(alphabet, exchange, m.Pi)), c.Rates)),
		Pair{X: must(alphabet.Residues(c.X)), Y: must(alphabet.Residues(c.Y)), Time: c.T}
}

// within checks the relative error, or the absolute one for a value below floor.
func within(t *testing.T, what string, got, want, tol, floor float64) {
	t.Helper()
	scale := math.Abs(want)
	if scale < floor {
		scale = 1
	}
	if !(math.Abs(got-want) <= tol*scale) && got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func allWithin(t *testing.T, what string, got, want []float64, tol, floor float64) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%s has %d values, want %d", what, len(got), len(want))
	}
	for k := range want {
		within(t, fmt.Sprintf("%s[%d]", what, k), got[k], want[k], tol, floor)
	}
}

func flat(n Transitions) []float64 {
	return slices.Concat(n[0][:], n[1][:], n[2][:], n[3][:], n[4][:])
}

func parsePath(initials string) Path {
	var p Path
	for _, c := range initials {
		p = append(p, State(strings.IndexRune("SMIDE", c)))
	}
	return p
}

// bothKernels runs test on the vector kernel, if there is one, and its twin.
func bothKernels(t *testing.T, name string, m *Model, test func(*testing.T, *Aligner)) {
	t.Helper()
	for _, portable := range []bool{false, true} {
		t.Run(fmt.Sprintf("%s/portable=%v", name, portable), func(t *testing.T) {
			a := NewAligner(m)
			a.dp.Portable = portable
			test(t, a)
		})
	}
}

func TestReferenceTransitions(t *testing.T) {
	for _, c := range testenv.JSON[reference](t, "testdata/reference.json").Transitions {
		t.Run(fmt.Sprint(c.Rates, c.T), func(t *testing.T) {
			b := must(c.At(c.T))
			l := b.Link()
			allWithin(t, "link", []float64{l.Alpha, l.Beta, l.Gamma, l.NotAlpha, l.NotBeta, l.NotGamma},
				[]float64{c.Alpha, c.Beta, c.Gamma, c.NotAlpha, c.NotBeta, c.NotGamma}, 1e-11, 0)
			hmm, err := b.PairHMM()
			if (err == nil) != (c.Pair != nil) {
				t.Fatalf("PairHMM gave error %v", err)
			}
			if c.Pair != nil {
				allWithin(t, "pair HMM", flat(hmm), flat(*c.Pair), 1e-11, 0)
			}
			for from, row := range b.WFST() {
				allWithin(t, fmt.Sprint("WFST row ", from), row[:], c.WFST[from][:], 1e-11, 0)
			}
			if c.First != (Transitions{}) {
				for from, row := range b.logSlopes() {
					for to, s := range row {
						allWithin(t, fmt.Sprint("slope ", State(from), State(to)), []float64{s.first, s.second},
							[]float64{c.First[from][to], c.Second[from][to]}, 1e-11, 1)
					}
				}
			}
			links := must(Rates{Lambda: c.Lambda, Mu: c.Mu}.At(c.T))
			for path, want := range c.Paths {
				n := parsePath(path).Transitions()
				s := links.Stats(&n)
				allWithin(t, "B, D, S of "+path, []float64{s.Births, s.Deaths, s.LinkTime}, []float64{want.B, want.D, want.S}, 1e-11, 0)
			}
		})
	}
}

// checkAlignments compares what the short and the long cases have in common.
func checkAlignments(t *testing.T, a *Aligner, p Pair, c referencePair, countTol float64) Counts {
	t.Helper()
	var counts Counts
	joint := must(a.Expect(p, &counts))
	within(t, "Expect", joint, c.LogJoint, 1e-11, 0)
	within(t, "LogJoint", must(a.LogJoint(p)), c.LogJoint, 1e-11, 0)
	within(t, "conditional", joint-must(a.model.LogSinglet(p.X)), c.LogConditional, 1e-11, 1)
	allWithin(t, "transitions", flat(counts.Transitions), flat(c.Counts), countTol, 1e-12)
	allWithin(t, "matches", counts.Matches, slices.Concat(c.Matches...), countTol, 1e-12)
	if !a.dp.Portable { // Viterbi has one kernel
		_, best, err := a.Viterbi(p)
		if err != nil {
			t.Fatal(err)
		}
		within(t, "Viterbi", best, c.LogViterbi, 1e-11, 0)
	}
	return counts
}

func TestReferencePairs(t *testing.T) {
	ref := testenv.JSON[reference](t, "testdata/reference.json")
	for _, c := range ref.Pairs {
		m, p := ref.build(c)
		bothKernels(t, c.Name, m, func(t *testing.T, a *Aligner) {
			counts := checkAlignments(t, a, p, c, 1e-11)

			b := must(c.At(c.T))
			s, w := b.Stats(&counts.Transitions), c.Stats
			allWithin(t, "B D S L M T F E",
				[]float64{s.Births, s.Deaths, s.LinkTime, s.Links, s.Sequences, s.Time, s.Extensions, s.Fragments},
				[]float64{w.B, w.D, w.S, w.L, w.M, w.T, w.F, w.E}, 1e-11, 1e-12)

			subst, bridge := ctmc.NewStats(m.subst.Size()), ctmc.NewBridge(m.subst)
			copy(subst.Start, counts.Unmatched)
			if err := bridge.Add(counts.Matches, c.T); err != nil {
				t.Fatal(err)
			}
			bridge.AddTo(&subst)
			allWithin(t, "V", subst.Start, c.V, 1e-11, 1e-12)
			allWithin(t, "W", subst.Dwell, c.W, 1e-11, 1e-12)
			allWithin(t, "U", subst.Jumps, slices.Concat(c.U...), 1e-11, 1e-12)

			slope := must(a.objective(&counts).slope(c.T))
			within(t, "dQ/dt", slope.first/c.T, c.DQ, 1e-11, 1)
			within(t, "d²Q/dt²", slope.second/c.T/c.T, c.D2Q, 1e-11, 1)

			if c.Posterior != nil {
				var got []float64
				for _, match := range must(a.Posteriors(p, 0)) {
					got = append(got, match.Prob)
				}
				allWithin(t, "posteriors", got, slices.Concat(c.Posterior...), 1e-11, 1e-12)
			}
			if c.BestT != 0 {
				for _, p.Time = range []float64{0, 1e-3, 5} {
					best, _, err := a.FitTime(p)
					if err != nil {
						t.Fatal(err)
					}
					within(t, fmt.Sprint("best time from ", p.Time), best, c.BestT, 1e-9, 0)
				}
				p.Time = c.T
			}
		})
	}
}

func TestReferenceLongPairs(t *testing.T) {
	ref := testenv.JSON[reference](t, "testdata/reference.json")
	for _, c := range ref.Long {
		text := must(os.ReadFile(testenv.Data(t, "pairs/"+c.File)))
		var letters []string
		for s, err := range seq.Scan(strings.NewReader(string(text)), seq.ReadOptions{}) {
			letters = append(letters, must(s, err).Letters)
		}
		if c.Swap {
			slices.Reverse(letters)
		}
		c.X, c.Y = letters[0], letters[1]
		m, p := ref.build(c)
		bothKernels(t, c.Name, m, func(t *testing.T, a *Aligner) {
			t.Parallel()
			checkAlignments(t, a, p, c, 1e-9)
		})
	}
}
