package mcmc

import (
	"bytes"
	"context"
	"math"
	"os"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/ramus-phylo/ramus/coalescent"
	"github.com/ramus-phylo/ramus/internal/coaltest"
	"github.com/ramus-phylo/ramus/internal/testenv"
	"github.com/ramus-phylo/ramus/seq"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func realData(t *testing.T, name string) *coalescent.Phylogeny {
	t.Helper()
	text := must(os.ReadFile(testenv.Data(t, "mtdna/"+name)))
	v := must(seq.ReadVariants(bytes.NewReader(text), seq.VariantOptions{}))
	return must(must(coalescent.Filter(v, coalescent.FilterOptions{})).Phylogeny())
}

// An estimate is a value and its standard error, from an independent sampler.
type estimate [2]float64

func TestRealPosteriors(t *testing.T) { testRealPosteriors(t, variants[0], 2000, 2) }

func TestRealPosteriorsClosely(t *testing.T) {
	testenv.Long(t)
	testRealPosteriors(t, variants[0], 20_000, 4)
	testRealPosteriors(t, variants[1], 5000, 30)
}

func testRealPosteriors(t *testing.T, v variant, draws, thin int) {
	for name, want := range testenv.JSON[map[string]struct {
		Height   estimate         `json:"tmrca_mean"`
		HeightSD estimate         `json:"tmrca_sd"`
		LogN     map[int]estimate `json:"log_n_mean"`
		LogNSD   map[int]estimate `json:"log_n_sd"`
		Times    map[int]estimate `json:"coalescent_time_mean"`
	}](t, "testdata/posteriors.json") {
		t.Run(name, func(t *testing.T) {
			data, tally := realData(t, name), newTally(draws)
			var records []func(Draw)
			moments := func(name string, j int, mean, sd estimate, value quantity) {
				first := tally.expect(mean[0], mean[1], name, j)
				records = append(records, func(d Draw) { first(value(&d)) })
				if sd[0] > 0 {
					second := tally.expect(sd[0]*sd[0], 2*sd[0]*sd[1], "variance of", name, j)
					records = append(records, func(d Draw) { second(math.Pow(value(&d)-mean[0], 2)) })
				}
			}
			moments("height", 0, want.Height, want.HeightSD, rankedTime(data.NumTips()-2))
			for j, mean := range want.LogN {
				moments("log N", j, mean, want.LogNSD[j], logSize(j-1))
			}
			for j, mean := range want.Times {
				moments("time", j, mean, estimate{}, rankedTime(j-1))
			}
			tally.run(v.chain(t, data, Options{Seed: 1}), thin, func(d Draw) {
				for _, record := range records {
					record(d)
				}
			})
			tally.check(t, 4)
		})
	}
}

func TestWardAtAFixedSize(t *testing.T) {
	data := realData(t, "ward-1991.fasta.gz")
	for _, v := range variants[:2] {
		tally := newTally(4000)
		height := tally.expect(2.8481, 0.0058, "height") // by importance sampling
		tally.run(v.chain(t, data, Options{FixedSizes: []float64{2.4}}), 4, func(d Draw) { height(d.Genealogy.Height()) })
		tally.check(t, 4)
	}
}

func TestParticleFilterIsUnbiased(t *testing.T) {
	for _, c := range coaltest.Cases(t) {
		for _, want := range c.Fixed {
			data := coaltest.Phylogeny(t, want.Rooted, c.Sequences...)
			ratios := make([]float64, 100)
			for i := range ratios {
				res := must(ParticleFilter(context.Background(), data, want.N, ParticleFilterOptions{Particles: 50, Seed: uint64(i)}))
				must(data.Events(res.Path))
				ratios[i] = math.Exp(res.LogLikelihood) / want.Likelihood
			}
			if mean, sd := stat.MeanStdDev(ratios, nil); math.Abs(mean-1) > 4*sd/math.Sqrt(float64(len(ratios)))+1e-9 {
				t.Errorf("%s, rooted %v: the estimate is %g times the likelihood", c.Name, want.Rooted, mean)
			}
		}
	}
}

func realAlignment(t *testing.T, name string) seq.Alignment {
	t.Helper()
	text := must(os.ReadFile(testenv.Data(t, "mtdna/"+name)))
	return must(seq.ReadAlignment(bytes.NewReader(text), seq.ReadOptions{}))
}

func TestZikaHasAWayOut(t *testing.T) {
	zika, opt := realAlignment(t, "zika-2016.fasta.gz"), FitOptions{Options: Options{MaxIter: 50}}
	if _, err := Fit(t.Context(), zika, opt); err == nil || !strings.Contains(err.Error(), "no usable site") {
		t.Errorf("got the error %v", err)
	}
	opt.Filter.DropWorst, _ = coalescent.SuggestDrop(must(zika.Variants()), "")
	if sites := must(Fit(t.Context(), zika, opt)).Sites; len(sites.Kept) < 100 {
		t.Errorf("without the worst %d sequences: %v", opt.Filter.DropWorst, sites)
	}
}

// BEAST 1.10.4, under the same priors and Jukes-Cantor, gave these means.
func TestEbolaAgreesWithBEAST(t *testing.T) {
	testenv.Long(t)
	res := must(Fit(t.Context(), realAlignment(t, "ebola-2014.fasta.gz"), FitOptions{
		Options: Options{Groups: 50, Seed: 1}, Dates: seq.DatesFromNames, Model: "skygrid", Cutoff: 0.5,
	}))
	// Its standard errors are 0.003 years and 4% of the rate, and ours are smaller.
	if !res.Converged || math.Abs(res.MeanTMRCA-0.321) > 4*0.004 || math.Abs(math.Log(res.Rate.Median/1.72e-3)) > 4*0.05 {
		t.Error(res)
	}
}
