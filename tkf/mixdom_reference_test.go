package tkf

import (
	"fmt"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/internal/testenv"
)

// The values in testdata/mixdom.json come from an independent program that uses
// the dense matrix and numerical derivatives.
type mixDomReference struct {
	Params struct {
		Lambda0, Mu0  float64
		Lambda, Mu, V []float64
		W             [][]float64
		R, U          [][][]float64
		Classes       []string
	}
	T     float64
	Pair  [][]float64
	Pairs []struct {
		X, Y           string
		T              float64
		LogJoint       float64       `json:"log_joint"`
		LogConditional float64       `json:"log_conditional"`
		LogViterbi     float64       `json:"log_viterbi"`
		TopCounts      Transitions   `json:"top_counts"`
		DomainCounts   []Transitions `json:"domain_counts"`
		Top            linkStats
		Domains        []linkStats
		NV             []float64     `json:"n_v"`
		NW             [][]float64   `json:"n_w"`
		NEnd           [][]float64   `json:"n_end"`
		NR             [][][]float64 `json:"n_r"`
		NU             [][][]float64 `json:"n_u"`
		Matches        [][][]float64 `json:"match_counts"`
		V              [][]float64
	}
}

type linkStats struct{ B, D, S, L, M, T float64 }

func referenceMixDom(t testing.TB) (*MixDom, mixDomReference) {
	models, ref := testenv.JSON[reference](t, "testdata/reference.json"), testenv.JSON[mixDomReference](t, "testdata/mixdom.json")
	r := ref.Params
	p := MixDomParams{Lambda: r.Lambda0, Mu: r.Mu0, Classes: make([]*ctmc.Model, len(r.Classes))}
	for c, name := range r.Classes {
		m, _ := models.build(referencePair{Model: name, Rates: p.Rates()})
		p.Classes[c] = m.Subst()
	}
	for d, v := range r.V {
		domain := Domain{Weight: v, Lambda: r.Lambda[d], Mu: r.Mu[d]}
		for f, w := range r.W[d] {
			domain.Fragments = append(domain.Fragments, Fragment{w, r.R[d][f], r.U[d][f]})
		}
		p.Domains = append(p.Domains, domain)
	}
	return must(NewMixDom(p)), ref
}

// bothMixDomKernels runs test on the vector kernel, if there is one, and its twin.
func bothMixDomKernels(t *testing.T, name string, m *MixDom, test func(*testing.T, *MixDomAligner)) {
	t.Helper()
	for _, portable := range []bool{false, true} {
		t.Run(fmt.Sprintf("%s/portable=%v", name, portable), func(t *testing.T) {
			a := NewMixDomAligner(m)
			a.dp.Portable = portable
			test(t, a)
		})
	}
}

func TestMixDomReference(t *testing.T) {
	m, ref := referenceMixDom(t)
	allWithin(t, "pair HMM", slices.Concat(must(m.PairHMM(ref.T))...), slices.Concat(ref.Pair...), 1e-11, 0)
	for k, c := range ref.Pairs {
		bothMixDomKernels(t, fmt.Sprint(k), m, func(t *testing.T, a *MixDomAligner) {
			same := func(what string, got, want []float64) {
				t.Helper()
				allWithin(t, what, got, want, 1e-11, 1e-12)
			}
			sameStats := func(what string, s Stats, want linkStats) {
				t.Helper()
				same(what, []float64{s.Births, s.Deaths, s.LinkTime, s.Links, s.Sequences, s.Time},
					[]float64{want.B, want.D, want.S, want.L, want.M, want.T})
			}
			p := dnaPair(c.X, c.Y, c.T)
			var counts MixDomCounts
			_, best, err := a.Viterbi(p)
			if err != nil {
				t.Fatal(err)
			}
			same("scores", []float64{must(a.LogJoint(p)), must(a.Expect(p, &counts)), must(a.LogJoint(p)) - must(m.LogSinglet(p.X)), best},
				[]float64{c.LogJoint, c.LogJoint, c.LogConditional, c.LogViterbi})

			same("top counts", flat(counts.Top), flat(c.TopCounts))
			top := must(m.params.Rates().At(c.T))
			sameStats("top statistics", top.Stats(&counts.Top), c.Top)
			for d, got := range counts.Domains {
				same("domain counts", flat(got.Surviving), flat(c.DomainCounts[d]))
				branch := must(m.params.Domains[d].Rates().At(c.T))
				s := branch.Stats(&got.Surviving)
				s.AddScaled(1, Stats{Links: got.UnmatchedLinks, Sequences: got.Unmatched})
				sameStats("domain statistics", s, c.Domains[d])
				same("domains", []float64{got.Total()}, c.NV[d:d+1])
				for f, got := range got.Fragments {
					same("fragment counts", slices.Concat([]float64{got.First, got.Last}, got.Next, got.Classes),
						slices.Concat([]float64{c.NW[d][f], c.NEnd[d][f]}, c.NR[d][f], c.NU[d][f]))
				}
			}
			for class, got := range counts.Classes {
				same("matches", got.Matches, slices.Concat(c.Matches[class]...))
				starts := slices.Clone(got.Unmatched)
				for x := range starts {
					starts[x] += floats.Sum(got.Matches[4*x:][:4])
				}
				same("starts", starts, c.V[class])
			}
		})
	}
}
