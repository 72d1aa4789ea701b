package mcmc

import (
	"context"
	"errors"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/ramus-phylo/ramus/coalescent"
	"github.com/ramus-phylo/ramus/seq"
)

// The third column conflicts with the first two.
var fourRows = seq.Alignment{Rows: []seq.Sequence{
	{Name: "oak|2020.0", Letters: "AAAGTTACGT"}, {Name: "elm|2019.5", Letters: "AACGTTACGT"},
	{Name: "ash|2019.0", Letters: "CCAGTTACGT"}, {Name: "yew|2018.0", Letters: "CCCGATACGT"},
}}

func TestFitIsItsSteps(t *testing.T) {
	sites := must(coalescent.Filter(must(fourRows.Variants()), coalescent.FilterOptions{}))
	must(sites.Mask(coalescent.MaxCompatible))
	want := must(Run(t.Context(), must(sites.Phylogeny()), Options{Sampler: Fast}))
	got := must(Fit(t.Context(), fourRows, FitOptions{}))
	if !got.Converged || !reflect.DeepEqual(got.Run.Draws, want.Draws) || got.MeanTMRCA != want.MeanHeight || got.Rate != nil || got.Present != nil {
		t.Errorf("got %v\nwant %v", got, want)
	}
}

func TestAnalysisConvertsUnits(t *testing.T) {
	// Three quarters of 10 sites mutate at 0.01 a year.
	const perYear = 0.075
	variants := must(fourRows.Variants())
	for unit, dates := range map[float64]func([]string) ([]seq.Date, error){perYear: nil, 1: seq.DatesFromNames} {
		fixed := must(NewAnalysis(t.Context(), variants, FitOptions{Dates: dates, Rate: 0.01, Generation: 2, FixedSize: 50}))
		grid := must(NewAnalysis(t.Context(), variants, FitOptions{Dates: dates, Rate: 0.01, Model: Skygrid, Cutoff: 100, Options: Options{Groups: 2}}))
		size, cutoff := fixed.Options.FixedSizes[0], grid.Options.Prior.(*coalescent.Skygrid).Points[0]
		if math.Abs(size-100*unit) > 1e-9 || math.Abs(cutoff-100*unit) > 1e-9 {
			t.Errorf("size %g and cutoff %g, want %g", size, cutoff, 100*unit)
		}
	}
}

func TestCanceledFitSumsUpItsDraws(t *testing.T) {
	for _, early := range []bool{true, false} {
		ctx, cancel := context.WithCancel(t.Context())
		res, err := Fit(ctx, fourRows, FitOptions{Options: Options{Samples: 1e6, Progress: func(s Step) {
			if early || s.Samples > 0 {
				cancel()
			}
		}}})
		if !errors.Is(err, context.Canceled) || (res.Tree == nil) != early || (res.TMRCA == nil) != early || res.String() == "" {
			t.Errorf("%v\nerror %v", res, err)
		}
	}
}

func TestBadFitOptionsAreRefused(t *testing.T) {
	for want, opt := range map[string]FitOptions{
		"out of range":       {Rate: math.NaN()},
		"unknown model":      {Model: "skyride"},
		"unknown rule":       {Mask: "all"},
		"unknown sampler":    {Options: Options{Sampler: "slow"}},
		"made from Dates":    {Options: Options{Clock: &Clock{}}},
		"excludes the model": {Model: Constant, Options: Options{Prior: bottleneck{}}},
		"fixed size exclude": {Model: Skygrid, FixedSize: 1},
		"for the Skygrid":    {Cutoff: 1},
		"0 dates for 4 tips": {Dates: func([]string) ([]seq.Date, error) { return nil, nil }},
	} {
		if _, err := Fit(t.Context(), fourRows, opt); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want one with %q", err, want)
		}
	}
	if _, err := Fit(t.Context(), seq.Alignment{}, FitOptions{}); err == nil {
		t.Error("no error for an empty alignment")
	}
}
