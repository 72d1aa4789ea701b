package svi

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/em"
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
