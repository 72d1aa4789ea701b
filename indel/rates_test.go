package indel

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/em"
	"github.com/ramus-phylo/ramus/internal/testenv"
	"github.com/ramus-phylo/ramus/optimize"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/svi"
	"github.com/ramus-phylo/ramus/tkf"
	"github.com/ramus-phylo/ramus/tree"
)

func simulateOnTrees(m *tkf.Model, families, tips int, length float64) (data []em.TreeData) {
	rng := rand.New(rand.NewPCG(7, 7))
	for range families {
		h := orPanic(m.SimulateTree(rng, joinAtRandom(rng, tips, 2, length)))
		data = append(data, em.TreeData{Alignment: h.Tips(), Tree: h.Tree})
	}
	return data
}

func modelOf(fit svi.TrainResult, err error) *tkf.Model { return orPanic(fit, err).Model.(*tkf.Model) }

func TestRateObjective(t *testing.T) {
	c := readHistories(t).Presence[3] // it has an empty tip
	g, tally := gapsOf(c.Tree, c.Leaves), em.Tally{}
	w := orPanic(g.weigh(c.Rates))
	counts := orPanic(felsenstein3(t.Context(), g, w)).counts
	g.addCounts(tally, counts)
	wantNear(t, "objective", newRateObjective(tally, em.IndelPrior{}).at(make([]float64, 3), scoresOf(c.Rates)), w.logProb(counts), 1e-7)
	for _, x := range [][]float64{{-1, 2, 0.5}, {-3, 5, -2}, {-1, 1}} {
		if err := optimize.CheckGradient(newRateObjective(tally, em.WeakIndelPrior()).at, x, 1e-6); err != nil {
			t.Error(err)
		}
	}
}

// The rates must maximize the likelihood, here summed over every history.
func TestFitRatesFindsTheMaximum(t *testing.T) {
	var data []em.TreeData
	var gaps []*Gaps
	for _, c := range readHistories(t).Presence[:5] {
		g := gapsOf(c.Tree, c.Leaves)
		data, gaps = append(data, em.TreeData{Alignment: tipAlignment(g.tree, c.Leaves), Tree: g.tree}), append(gaps, g)
	}
	want := ratesAt(orPanic(optimize.Minimize(t.Context(), func(_, x []float64) float64 {
		sum := em.WeakIndelPrior().LogDensity(ratesAt(x))
		for _, g := range gaps {
			sum += enumerate(g, ratesAt(x)).LogLikelihood
		}
		return -sum
	}, []float64{0, 0, 0}, optimize.Options{NoGradient: true})).X)
	// Five tiny families need many copies to average out the sampler's noise. The
	// prior grows with them, so the maximum stays where it is.
	const copies = 40
	prior := em.WeakIndelPrior()
	for _, count := range []*float64{&prior.Births, &prior.Deaths, &prior.Exposure, &prior.Extensions, &prior.Fragments} {
		*count *= copies
	}
	got := modelOf(FitRates(t.Context(), slices.Repeat(data, copies), RateOptions{Subst: "JC69", IndelPrior: &prior})).Rates()
	wantRates(t, got, want, 0.02)
}

func wantRates(t *testing.T, got, want tkf.Rates, relative float64) {
	t.Helper()
	t.Logf("estimate/truth: lambda %.4f, mu %.4f, r %.4f", got.Lambda/want.Lambda, got.Mu/want.Mu, got.R/want.R)
	wantNear(t, "lambda", got.Lambda, want.Lambda, relative*want.Lambda)
	wantNear(t, "mu", got.Mu, want.Mu, relative*want.Mu)
	wantNear(t, "r", got.R, want.R, relative*want.R)
}

func TestFitRatesRecoversTheTruth(t *testing.T) {
	// Some 1,500 indels give a standard error near 3%.
	hky := orPanic(ctmc.HKY85(4, []float64{0.3, 0.2, 0.15, 0.35}))
	for _, r := range []float64{0, 0.6} {
		truth := orPanic(tkf.New(hky, tkf.RatesForLength(0.1, r, 50/(1-r))))
		data := simulateOnTrees(truth, 50, 6, 0.3)
		options := []RateOptions{{Subst: "JC69"}, {Subst: "JC69", Histories: ELBO, Options: svi.Options{Method: svi.SVI}}}
		if r == 0 {
			options = []RateOptions{{Kind: svi.TKF91}, {Kind: svi.TKF91, Subst: "JC69", Options: svi.Options{Method: svi.SVI}}}
		}
		for _, opt := range options {
			fit := orPanic(FitRates(t.Context(), data, opt))
			m := modelOf(fit, nil)
			wantRates(t, m.Rates(), truth.Rates(), 0.1)
			if kappa, _ := m.Subst().Kappa(); opt.Subst == "" {
				wantNear(t, "kappa", kappa, 4, 0.4)
				wantNear(t, "substitution rate", m.Subst().MeanRate(), 1, 0.05)
			}
			if !fit.Converged {
				t.Errorf("%+v did not converge", opt)
			}
		}
	}
}

// The rates are per unit of the trees' lengths, whatever that is.
func TestFitRatesInAnyUnit(t *testing.T) {
	data := simulateOnTrees(orPanic(tkf.New(ctmc.LG(), tkf.RatesForLength(0.1, 0.6, 100))), 20, 6, 0.3)
	opt := RateOptions{IndelPrior: &em.IndelPrior{}}
	want := modelOf(FitRates(t.Context(), data, opt)).Rates()
	for i := range data {
		data[i].Tree = rescaled(data[i].Tree, 1e6)
	}
	want.Lambda, want.Mu = want.Lambda/1e6, want.Mu/1e6
	wantRates(t, modelOf(FitRates(t.Context(), data, opt)).Rates(), want, 0.02)
}

func TestFitRatesWithin3Percent(t *testing.T) {
	testenv.Long(t)
	for _, c := range []struct {
		mu, branch float64
		families   int
	}{{0.0303, 0.3, 600}, {0.2, 0.5, 150}} {
		truth := orPanic(tkf.New(ctmc.LG(), tkf.RatesForLength(c.mu, 0.651, 150)))
		data := simulateOnTrees(truth, c.families, 16, c.branch)
		wantRates(t, modelOf(FitRates(t.Context(), data, RateOptions{})).Rates(), truth.Rates(), 0.03)
		wantRates(t, modelOf(FitRates(t.Context(), data, RateOptions{Histories: ELBO, Options: svi.Options{Method: svi.SVI}})).Rates(), truth.Rates(), 0.06)
	}
}

func TestFitRatesRepeatsAndResumes(t *testing.T) {
	data := simulateOnTrees(orPanic(tkf.New(ctmc.JC69(seq.DNA), tkf.RatesForLength(0.2, 0.5, 40))), 3, 4, 0.3)
	want := modelOf(FitRates(t.Context(), data, RateOptions{Threads: 1})).Rates()

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var states [][]byte
	opt := RateOptions{Threads: 3}
	opt.CheckpointEvery, opt.Checkpoint = -1, func(state []byte) error {
		if states = append(states, state); len(states) == 2 {
			cancel()
		}
		return nil
	}
	if fit, err := FitRates(ctx, data, opt); !errors.Is(err, context.Canceled) || fit.Iterations != 2 {
		t.Fatalf("got %v after %d steps", err, fit.Iterations)
	}
	opt.Checkpoint, opt.Resume = nil, states[1]
	if got := modelOf(FitRates(t.Context(), data, opt)).Rates(); got != want {
		t.Errorf("resumed to %v, want %v", got, want)
	}
	if _, err := FitRates(t.Context(), data[1:], opt); err == nil {
		t.Error("resumed on other data")
	}
}

func TestFitRatesEdges(t *testing.T) {
	family := func(newick string, rows map[string]string) []em.TreeData {
		tr := orPanic(tree.Parse(newick))
		a := tipAlignment(tr, rows)
		a.Name = "kinase"
		return []em.TreeData{{Alignment: a, Tree: tr}}
	}
	gapless := map[string]string{"a": "ACGT", "b": "ACGA"}
	for _, newick := range []string{"(a:1,b:1);", "(a:0,b:1);", "(a:1e6,b:1e6);"} {
		for _, prior := range []*em.IndelPrior{nil, {}} {
			fit := orPanic(FitRates(t.Context(), family(newick, gapless), RateOptions{IndelPrior: prior}))
			if math.IsNaN(fit.LogLikelihood) {
				t.Errorf("%s: no likelihood", newick)
			}
		}
	}
	for phrase, newick := range map[string]string{"length": "(a:1,b);", "one sequence": "(a:1);", "length 0": "(a:0,b:0);"} {
		_, err := FitRates(t.Context(), family(newick, gapless), RateOptions{})
		if err == nil || !strings.Contains(err.Error(), phrase) || !strings.Contains(err.Error(), "kinase") {
			t.Errorf("got %v, want %q", err, phrase)
		}
	}
}
