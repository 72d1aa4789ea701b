package svi

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/em"
	"github.com/ramus-phylo/ramus/internal/testenv"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tkf"
)

func fewPairs() (*tkf.Model, em.Picked) {
	m := must(tkf.New(ctmc.JC69(seq.DNA), tkf.RatesForLength(0.1, 0.6, 12)))
	return m, em.Picked{Pairs: simulate(m, 16, 1), Alphabet: seq.DNA}
}

func TestEmptyAndCollapsedComponentsAreReported(t *testing.T) {
	m, _ := fewPairs()
	p := must(em.StartMixDom(m, em.MixDomSize{Domains: 3, Fragments: 1, Classes: 2})).Params()
	p.Domains[1] = p.Domains[0]
	p.Domains[0].Weight, p.Domains[1].Weight, p.Domains[2].Weight = 0.5, 0.5, 0
	for part, init := range map[string]tkf.Process{
		"component": must(tkf.NewMixture([]float64{0.5, 0.5, 0}, []*tkf.Model{m, m, m})),
		"domain":    must(tkf.NewMixDom(p)),
	} {
		for _, method := range methods {
			_, data := fewPairs()
			fit := must(Train(t.Context(), data, TrainOptions{Options: Options{Method: method, MaxIter: 4}, Init: init}))
			for _, want := range []string{part + " 2 has collapsed onto " + part + " 1", part + " 3 is empty"} {
				if !strings.Contains(fit.String(), want) {
					t.Errorf("%s: %q lacks %q", method, fit.Outcome, want)
				}
			}
			names, values := fit.History[len(fit.History)-1].Columns()
			for i, name := range names {
				if measured := name != "held_out" && !strings.HasSuffix(name, ".noise"); measured && (math.IsNaN(values[i]) || math.IsInf(values[i], 0)) {
					t.Errorf("%s with an empty %s: %s is %v", method, part, name, values[i])
				}
			}
		}
	}
}

// Each rate rests on some 400 half-hidden indels, so 30% is three standard errors.
func TestDefaultsRecoverTwoDomains(t *testing.T) {
	domain := func(weight, lambda, mu, r float64, classes ...float64) tkf.Domain {
		return tkf.Domain{Weight: weight, Lambda: lambda, Mu: mu, Fragments: []tkf.Fragment{{Weight: 1, Next: []float64{r}, Classes: classes}}}
	}
	want := tkf.MixDomParams{
		Lambda: 0.06, Mu: 0.1, Domains: []tkf.Domain{domain(0.6, 0.17, 0.2, 0.6, 1, 0), domain(0.4, 0.9, 1, 0.3, 0, 1)},
		Classes: []*ctmc.Model{must(ctmc.F81(seq.DNA, []float64{0.45, 0.05, 0.05, 0.45})), must(ctmc.F81(seq.DNA, []float64{0.05, 0.45, 0.45, 0.05}))},
	}
	data := em.Picked{Pairs: simulate(must(tkf.NewMixDom(want)), 1000, 1), Alphabet: seq.DNA}
	fit := must(Train(t.Context(), data, TrainOptions{Kind: MixDom, Size: em.MixDomSize{Domains: 2, Fragments: 1, Classes: 2}, Subst: "JC69", FixTimes: true}))
	got := fit.Model.(*tkf.MixDom).Params().Domains
	slices.SortFunc(got, func(a, b tkf.Domain) int { return cmp.Compare(a.Mu, b.Mu) })
	t.Log(fit.Outcome, got)
	for d, w := range want.Domains {
		if g := got[d]; math.Abs(g.Mu/w.Mu-1) > 0.3 || math.Abs(g.Weight-w.Weight) > 0.1 || math.Abs(g.Fragments[0].Next[0]-w.Fragments[0].Next[0]) > 0.1 {
			t.Errorf("got %+v, want %+v", g, w)
		}
	}
	if !fit.Converged || fit.Method != Adam {
		t.Errorf("%s: %s", fit.Method, fit.Outcome)
	}
}

func TestMinGainEndsARunAfterWholeRounds(t *testing.T) {
	p := smallProblem(25, em.BaumWelchOptions{FixTimes: true})
	fit := must(Fit(t.Context(), p, Options{Tol: 1e-9, MinGain: 1e3, BatchSize: 1, Schedule: Constant(0.5)}))
	if round := 2 * 25; !fit.Converged || fit.Iterations != 2*round {
		t.Error(fit.Outcome)
	}
}

func TestRichModelsResume(t *testing.T) {
	for _, kind := range []Kind{Mixture, MixDom} {
		for _, method := range methods {
			var checkpoints [][]byte
			opt := TrainOptions{Kind: kind, Options: Options{Method: method, MaxIter: 5, BatchSize: 6, CheckpointEvery: -1}}
			opt.Checkpoint = func(state []byte) error {
				checkpoints = append(checkpoints, state)
				return nil
			}
			outcome := func() string {
				_, data := fewPairs()
				fit := must(Train(t.Context(), data, opt))
				return fmt.Sprintf("%v %#v %v", fit.Parameters, fit.Outcome, data.Pairs)
			}
			want := outcome()
			if opt.Resume = checkpoints[1]; outcome() != want {
				t.Errorf("%s by %s ended elsewhere when resumed", kind, method)
			}
		}
	}
}

func TestWarmStartsTakeTheirSizesFromTheModel(t *testing.T) {
	m, _ := fewPairs()
	mixture := must(em.StartMixture(m, 2))
	for _, c := range []struct {
		opt        TrainOptions
		name, last string
	}{
		{TrainOptions{Init: m}, "TKF92", "r"},
		{TrainOptions{Init: m, Kind: TKF91}, "TKF91", "mu"},
		{TrainOptions{Init: m, Kind: MixDom}, "MixDom", "r_3"},
		{TrainOptions{Init: mixture}, "TKF92 mixture", "r_2"},
		{TrainOptions{Init: mixture, Components: 4}, "TKF92 mixture", "r_4"},
		{TrainOptions{Init: mixture, Kind: MixDom}, "MixDom", "r_2"},
	} {
		_, data := fewPairs()
		c.opt.MaxIter = 1
		fit := must(Train(t.Context(), data, c.opt))
		if i := slices.IndexFunc(fit.Parameters, func(u Uncertainty) bool { return u.Name == c.last }); fit.Model.Name() != c.name || i != len(fit.Parameters)-1 {
			t.Errorf("got %s with %v, want %s up to %s", fit.Model.Name(), fit.Parameters, c.name, c.last)
		}
	}
}

func TestTrainRefusals(t *testing.T) {
	m, data := fewPairs()
	mixture := must(em.StartMixture(m, 2))
	for want, opt := range map[string]TrainOptions{
		`unknown model "tkf93"`:   {Kind: "tkf93"},
		"richer model":            {Kind: TKF92, Init: mixture},
		"its own substitution":    {Init: mixture, Subst: "GTR"},
		"is for protein":          {Init: must(tkf.New(ctmc.LG(), truth))},
		"errors are for tkf91":    {Kind: MixDom, StandardErrors: true},
		"cannot have 65 domain":   {Kind: MixDom, Size: em.MixDomSize{Domains: 65}},
		"cannot have -1 componen": {Kind: Mixture, Components: -1},
	} {
		if _, err := Train(t.Context(), data, opt); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// pfamScore trains on a few pairs of each Pfam family, and scores other families.
func pfamScore(t *testing.T, kind Kind, maxPairs int) float64 {
	pick := func(name string) em.Picked {
		files := []string{testenv.Data(t, name)}
		return must(em.PickPairs(t.Context(), seq.ScanFiles(files, seq.ReadOptions{AllowDuplicates: true}), em.PickOptions{MaxPairs: maxPairs}))
	}
	fit := must(Train(t.Context(), pick("pfam/train.sto.gz"), TrainOptions{Kind: kind}))
	return floats.Sum(must(em.Score(t.Context(), fit.Model, pick("pfam/test.sto.gz").Pairs, em.ScoreOptions{})))
}

func TestTKF92BeatsTKF91OnPfam(t *testing.T) {
	if tkf91, tkf92 := pfamScore(t, TKF91, 2), pfamScore(t, TKF92, 2); tkf92 < tkf91+100 {
		t.Errorf("TKF92 scored %v and TKF91 %v", tkf92, tkf91)
	}
}

func TestMixDomBeatsTKF92OnPfam(t *testing.T) {
	testenv.Long(t)
	if tkf92, mixDom := pfamScore(t, TKF92, 10), pfamScore(t, MixDom, 10); mixDom < tkf92+100 {
		t.Errorf("MixDom scored %v and TKF92 %v", mixDom, tkf92)
	}
}
