package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"strings"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/em"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/svi"
	"github.com/ramus-phylo/ramus/tkf"
)

// benchMethods trains TKF92 on Pfam by each method, with its defaults.
func benchMethods(b *bench) error {
	train, err := b.data("pfam/train.sto.gz")
	if err != nil {
		return err
	}
	return b.compareMethods("Pfam", train, nil, "em 1", "svi 1", "adam 1", "bfgs 1")
}

// benchSVI sets SVI beside full EM on 100,000 simulated pairs, and then watches
// its memory on a stream.
func benchSVI(b *bench) error {
	truth, err := tkf.New(ctmc.LG(), tkf.RatesForLength(0.05, 0.6, 80))
	if err != nil {
		return err
	}
	var text strings.Builder
	rng := rand.New(rand.NewPCG(1, 1))
	for i := range 100_000 {
		pair, path, err := truth.SimulatePair(rng, 0.1+1.4*rng.Float64())
		if err != nil {
			return err
		}
		x, y, err := path.Rows(pair.X, pair.Y)
		if err != nil {
			return err
		}
		// The last column keeps the rows of an empty pair from being blank.
		fmt.Fprintf(&text, "# STOCKHOLM 1.0\n#=GF ID p%d\nx %s-\ny %s-\n//\n", i, seq.Protein.Decode(x), seq.Protein.Decode(y))
	}
	files := map[string]string{"pairs.sto": text.String()}
	if err := b.compareMethods("100,000 pairs", "pairs.sto", files, "em 1", "svi 1", "svi 2", "svi 3"); err != nil {
		return err
	}
	return b.streamMemory()
}

// compareMethods runs tkftrain once for each "method seed", and notes how far
// its rates are from those of the first.
func (b *bench) compareMethods(title, input string, files map[string]string, runs ...string) error {
	program, err := b.build("tkftrain")
	if err != nil {
		return err
	}
	var commands []command
	for _, run := range runs {
		method, seed, _ := strings.Cut(run, " ")
		commands = append(commands, command{label: method + ", seed " + seed, args: []string{program, "--method", method, "--seed", seed, input}, files: files})
	}
	results, err := b.race(1, commands...)
	if err != nil {
		return err
	}
	var optimum tkf.Rates
	for i, r := range results {
		s, err := readJSON[struct {
			tkf.Rates
			Iterations int
			Converged  bool
		}](r, "tkftrain-out/summary.json")
		if err != nil {
			return err
		}
		if i == 0 {
			optimum = s.Rates
		}
		worst := max(math.Abs(s.Lambda/optimum.Lambda-1), math.Abs(s.Mu/optimum.Mu-1), math.Abs(s.R/optimum.R-1))
		results[i].note = fmt.Sprintf("%d steps, converged %v, lambda %.5f, mu %.5f, r %.4f, off by %.2f%%", s.Iterations, s.Converged, s.Lambda, s.Mu, s.R, 100*worst)
	}
	b.compare(title, results...)
	return nil
}

// streamMemory reports the live heap as SVI goes through short pairs, with a
// tolerance that it cannot meet.
func (b *bench) streamMemory() error {
	truth, err := tkf.New(ctmc.LG(), tkf.RatesForLength(0.05, 0.6, 20))
	if err != nil {
		return err
	}
	rng := rand.New(rand.NewPCG(1, 1))
	endless := func(yield func(tkf.Pair, error) bool) {
		for {
			if pair, _, err := truth.SimulatePair(rng, 0.1+1.4*rng.Float64()); !yield(pair, err) {
				return
			}
		}
	}
	rows, next := [][]string{{"pairs streamed", "live heap MB"}}, 25_000
	_, err = svi.Fit(b.ctx, svi.Problem[*tkf.Model, tkf.Pair]{
		Learner: em.NewTKFLearner(truth, em.BaumWelchOptions{FixTimes: true}), Start: truth, Stream: endless,
	}, svi.Options{Tol: 1e-9, BatchSize: 500, MaxIter: 400, Progress: func(s svi.Step) {
		if s.Visits == next {
			var m runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&m)
			rows, next = append(rows, []string{fmt.Sprint(s.Visits), figure(float64(m.HeapAlloc) / 1e6)}), 2*next
		}
	}})
	b.table(rows...)
	return err
}
