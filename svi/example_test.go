package svi_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"math/rand/v2"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/em"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/svi"
	"github.com/ramus-phylo/ramus/tkf"
)

// gaps is a model of gap lengths: a share of the gaps are long and the rest
// short, and each kind has a geometric length.
type gaps struct {
	share float64    // of the long kind
	mean  [2]float64 // short, long
}

// gapLearner has the two steps of EM for it. An item is one gap's length.
type gapLearner struct{}

func (gapLearner) Expect(_ context.Context, m gaps, lengths []int) (em.Tally, float64, error) {
	stats, logLikelihood := em.Tally{}, 0.0
	count, residues := stats.Counts("gaps", 2), stats.Counts("residues", 2)
	for _, n := range lengths {
		p := [2]float64{1 - m.share, m.share}
		for kind, mean := range m.mean {
			p[kind] *= math.Pow(1-1/mean, float64(n-1)) / mean
		}
		total := p[0] + p[1]
		logLikelihood += math.Log(total)
		for kind := range p {
			count[kind] += p[kind] / total
			residues[kind] += p[kind] / total * float64(n)
		}
	}
	return stats, logLikelihood, nil
}

func (gapLearner) Maximize(_ context.Context, _ gaps, stats em.Tally) (gaps, error) {
	count, residues := stats.Counts("gaps", 2), stats.Counts("residues", 2)
	return gaps{
		share: count[1] / (count[0] + count[1]),
		mean:  [2]float64{residues[0] / count[0], residues[1] / count[1]},
	}, nil
}

// endlessGaps yields lengths of which 30% have a mean of 20, and the rest of 2.
func endlessGaps(yield func(int, error) bool) {
	rng := rand.New(rand.NewPCG(1, 2))
	for {
		mean := 2.0
		if rng.Float64() < 0.3 {
			mean = 20
		}
		if !yield(1+int(rng.ExpFloat64()/-math.Log1p(-1/mean)), nil) {
			return
		}
	}
}

// A model of your own needs only its two steps. This one learns from an endless
// stream, until it is precise enough.
func ExampleFit() {
	fit, err := svi.Fit(context.Background(), svi.Problem[gaps, int]{
		Learner: gapLearner{},
		Start:   gaps{share: 0.5, mean: [2]float64{3, 10}},
		Stream:  endlessGaps,
	}, svi.Options{BatchSize: 500})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("converged: %v\n", fit.Converged)
	fmt.Printf("share %.1f, means %.0f and %.0f\n", fit.Model.share, fit.Model.mean[0], fit.Model.mean[1])
	// Output:
	// converged: true
	// share 0.3, means 2 and 20
}

func simulatedPairs(n int) []tkf.Pair {
	truth, err := tkf.New(ctmc.LG(), tkf.RatesForLength(0.1, 0.6, 30))
	if err != nil {
		log.Fatal(err)
	}
	rng, pairs := rand.New(rand.NewPCG(1, 2)), make([]tkf.Pair, n)
	for i := range pairs {
		if pairs[i], _, err = truth.SimulatePair(rng, 0.5); err != nil {
			log.Fatal(err)
		}
	}
	return pairs
}

func ExampleTrain() {
	data := em.Picked{Pairs: simulatedPairs(1000), Alphabet: seq.Protein} // or from em.PickPairs
	fit, err := svi.Train(context.Background(), data, svi.TrainOptions{Options: svi.Options{Method: svi.SVI, Tol: 0.1}, FixTimes: true})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(fit.Model.Name(), fit.Converged)
	for _, p := range fit.Parameters {
		fmt.Printf("%s %.1f\n", p.Name, p.Value)
	}
	// Output:
	// TKF92 true
	// lambda 0.1
	// mu 0.1
	// r 0.6
}

// Gradient methods take a penalty of your own. This one draws r toward 0.3.
func ExampleFit_penalty() {
	start, err := tkf.New(ctmc.LG(), tkf.RatesForLength(0.05, 0.5, 30))
	if err != nil {
		log.Fatal(err)
	}
	fit, err := svi.Fit(context.Background(), svi.Problem[*tkf.Model, tkf.Pair]{
		Learner: em.NewTKFLearner(start, em.BaumWelchOptions{FixTimes: true}),
		Start:   start,
		Items:   simulatedPairs(100),
		Penalty: func(m *tkf.Model) float64 { return 1e5 * math.Pow(m.Rates().R-0.3, 2) },
	}, svi.Options{Method: svi.BFGS})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("r %.2f\n", fit.Model.Rates().R)
	// Output: r 0.30
}

// How many pairs of 200 residues, half a substitution apart, fix μ to 5%?
func ExampleStationary() {
	pair, err := svi.Stationary(tkf.RatesForLength(0.03, 0.6, 200), 0.5)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.1f deletions a pair, so about %.0f pairs\n", pair.Deaths, svi.ItemsNeeded(2*pair.LeastVariance, 0.05))
	// Output: 1.2 deletions a pair, so about 667 pairs
}
