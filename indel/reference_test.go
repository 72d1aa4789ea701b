package indel

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/internal/testenv"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tkf"
	"github.com/ramus-phylo/ramus/tree"
)

// The expected values come from an independent program that enumerates every
// history, and every ancestor.
type historyReference struct {
	Presence []struct {
		referenceModel
		Tree      string
		Leaves    map[string]string
		Histories int
		LogPTilde float64 `json:"log_p_tilde"`
		referenceFit
		Best struct {
			Rows     map[string]string
			LogJoint float64 `json:"log_joint"`
		}
		Felsenstein3, Ascent referenceFit
	}
	Ancestor []struct {
		referenceModel
		Children []string
		Times    []float64
		Top      []struct {
			Sequence string
			Score    float64
		}
	}
	Residues []struct {
		referenceModel
		Tree      string
		Rows      map[string]string
		LogJoint  float64 `json:"log_joint"`
		Marginals map[string][][]float64
	}
}

type referenceFit struct {
	Marginals map[string][]float64
	Counts    *tkf.Transitions
	ELBO      float64
}

type referenceModel struct {
	Name string
	tkf.Rates
	Pi []float64
	Q  [][]float64
}

func (m referenceModel) model() *tkf.Model {
	var exchange []float64
	for i := range m.Pi {
		for j := i + 1; j < len(m.Pi); j++ {
			exchange = append(exchange, m.Q[i][j]/m.Pi[j])
		}
	}
	return orPanic(tkf.New(orPanic(ctmc.New(seq.DNA, exchange, m.Pi)), m.Rates))
}

func readHistories(t *testing.T) historyReference {
	return testenv.JSON[historyReference](t, "testdata/histories.json")
}

func orPanic[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func wantNear(t interface{ Errorf(string, ...any) }, what string, got, want, tol float64) {
	if !(math.Abs(got-want) <= tol) {
		t.Errorf("%s = %.12g, want %.12g ± %.2g", what, got, want, tol)
	}
}

// tipAlignment takes rows by name, as letters or as 0 and 1.
func tipAlignment(t *tree.Tree, rows map[string]string) (a seq.Alignment) {
	for _, name := range t.TipNames() {
		a.Rows = append(a.Rows, seq.Sequence{Name: name, Letters: strings.NewReplacer("0", "-", "1", "A").Replace(rows[name])})
	}
	return a
}

func gapsOf(newick string, rows map[string]string) *Gaps {
	t := orPanic(tree.Parse(newick))
	return orPanic(NewGaps(tipAlignment(t, rows), seq.DNA, t))
}

// enumeration is the exact posterior, from every connected history.
type enumeration struct {
	Presence
	histories int
	best      float64
}

func enumerate(g *Gaps, rates tkf.Rates) enumeration {
	// The valid states of each site, found by trying every set of ancestors.
	nodes := len(g.parents)
	choices := make([][]int, g.sites)
	for site := range choices {
		for set := range 1 << nodes {
			origins, anyTip, valid := 0, false, true
			for v, parent := range g.parents {
				present := set>>v&1 == 1
				if present && (parent < 0 || set>>parent&1 == 0) {
					origins++
				}
				if g.tree.Nodes[v].IsTip() {
					valid, anyTip = valid && present == g.minimal[v].has(site), anyTip || present
				}
			}
			if valid && (anyTip && origins == 1 || set == 0) {
				choices[site] = append(choices[site], set)
			}
		}
	}
	e, w, total := enumeration{best: logZero}, orPanic(g.weigh(rates)), 0.0
	for range nodes {
		e.Prob = append(e.Prob, make([]float64, g.sites))
	}
	var visit func(sets []int)
	visit = func(sets []int) {
		if len(sets) < g.sites {
			for _, set := range choices[len(sets)] {
				visit(append(sets, set))
			}
			return
		}
		h := newHistory(nodes, g.sites)
		for site, set := range sets {
			for v := range h {
				if set>>v&1 == 1 {
					h[v].set(site)
				}
			}
		}
		c := g.count(h)
		logProb, n := w.logProb(c), c.transitions()
		p := math.Exp(logProb)
		e.histories, e.best, total = e.histories+1, max(e.best, logProb), total+p
		e.Transitions.AddScaled(p, &n)
		for v, row := range h {
			for site := range g.sites {
				e.Prob[v][site] += p * indicator(row.has(site))
			}
		}
	}
	visit(nil)
	for _, row := range e.Prob {
		for site := range row {
			row[site] /= total
		}
	}
	sum := e.Transitions
	e.Transitions, e.LogLikelihood = tkf.Transitions{}, math.Log(total)
	e.Transitions.AddScaled(1/total, &sum)
	return e
}

func wantFit(t *testing.T, what string, g *Gaps, got Presence, want referenceFit, tol float64) {
	t.Helper()
	for v, node := range g.tree.Nodes {
		for site, p := range want.Marginals[node.Label] {
			wantNear(t, what+" at "+node.Label, got.Prob[v][site], p, tol)
		}
	}
	if want.ELBO != 0 {
		wantNear(t, what+" ELBO", got.LogLikelihood, want.ELBO, tol)
	}
	if want.Counts != nil {
		for from, row := range want.Counts {
			for to, n := range row {
				wantNear(t, what+" counts", got.Transitions[from][to], n, tol)
			}
		}
	}
}

func presentRows(t *tree.Tree, absent rune, tables ...map[string]string) (present [][]bool) {
	for _, node := range t.Nodes {
		var row []bool
		for _, table := range tables {
			for _, c := range table[node.Label] {
				row = append(row, c != absent)
			}
		}
		present = append(present, row)
	}
	return present
}

func TestPresenceReference(t *testing.T) {
	for _, c := range readHistories(t).Presence {
		t.Run(c.Name, func(t *testing.T) {
			g := gapsOf(c.Tree, c.Leaves)
			exact := enumerate(g, c.Rates)
			wantNear(t, "histories", float64(exact.histories), float64(c.Histories), 0)
			wantNear(t, "log p", exact.LogLikelihood, c.LogPTilde, 1e-9)
			wantNear(t, "best", exact.best, c.Best.LogJoint, 1e-9)
			wantNear(t, "LogJoint", orPanic(g.LogJoint(c.Rates, presentRows(g.tree, '0', c.Leaves, c.Best.Rows))), c.Best.LogJoint, 1e-9)
			wantFit(t, "exact", g, exact.Presence, c.referenceFit, 1e-9)

			infer := func(opt PresenceOptions) Presence { return orPanic(InferPresence(t.Context(), g, c.Rates, opt)) }
			wantFit(t, "felsenstein3", g, infer(PresenceOptions{Method: Felsenstein3}), c.Felsenstein3, 1e-9)
			wantFit(t, "ascent", g, infer(PresenceOptions{Method: ELBO, Tol: 1e-15}), c.Ascent, 1e-6)
			wantFit(t, "gibbs", g, infer(PresenceOptions{MaxIter: 4000}), referenceFit{Marginals: c.Marginals}, 0.04)
		})
	}
}

func TestBeamReference(t *testing.T) {
	for _, c := range readHistories(t).Ancestor {
		var children []Descendant
		for i, letters := range c.Children {
			children = append(children, Descendant{orPanic(seq.DNA.Residues(letters)), c.Times[i]})
		}
		// The default width must find the best, and a wide beam the runners-up too.
		for width, places := range map[int]int{0: 1, 64: len(c.Top)} {
			found := orPanic(BeamAncestors(t.Context(), c.model(), children, BeamOptions{Width: width}))
			for i, want := range c.Top[:places] {
				wantNear(t, c.Name+" score", found[i].Score, want.Score, 1e-9)
				if !slices.ContainsFunc(found, func(f Candidate) bool {
					return seq.DNA.Decode(f.Residues) == want.Sequence && math.Abs(f.Score-want.Score) < 1e-9
				}) {
					t.Errorf("%s, width %d: %q was not found", c.Name, width, want.Sequence)
				}
			}
		}
	}
}

func TestVarAncReference(t *testing.T) {
	for _, c := range readHistories(t).Residues {
		g := gapsOf(c.Tree, c.Rows)
		present := presentRows(g.tree, '-', c.Rows)
		r := orPanic(VarAnc(t.Context(), tipAlignment(g.tree, c.Rows), g.tree, c.model().Subst().Mixture(),
			VarAncOptions{Keep: func(v, site int) bool { return present[v][site] }}))
		wantNear(t, "log joint", r.LogLikelihood+orPanic(g.LogJoint(c.Rates, present)), c.LogJoint, 1e-9)
		for v, node := range g.tree.Nodes {
			for site, want := range c.Marginals[node.Label] {
				got := r.At(v, site)
				if len(got) != len(want) {
					t.Fatalf("%s, site %d: got %v, want %v", node.Label, site, got, want)
				}
				for state := range want {
					wantNear(t, node.Label, got[state], want[state], 1e-9)
				}
			}
		}
	}
}
