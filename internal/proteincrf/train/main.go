// Command train fits the weights of package proteincrf to curated alignments, and
// writes them as Go source:
//
//	go run ./internal/proteincrf/train -test test.sto.gz train.sto.gz
//
// It maximizes the probability of the reference's matches given the two
// sequences, by Adam, with every weight drawn back toward its starting value.
package main

import (
	"bytes"
	"flag"
	"fmt"
	"go/format"
	"log"
	"math"
	"math/rand/v2"
	"os"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/internal/paircrf"
	"github.com/ramus-phylo/ramus/internal/proteincrf"
)

const letters = proteincrf.Letters

var (
	steps      = flag.Int("steps", 3000, "the number of batches")
	rate       = flag.Float64("rate", 0.01, "the step size")
	tableDecay = flag.Float64("table-decay", 0.3, "the pull of the scores toward a blend of published matrices")
	netDecay   = flag.Float64("net-decay", 0.1, "the pull of the network toward zero")
	testFile   = flag.String("test", "", "report the fit to the families in this `file`")
	outFile    = flag.String("out", "internal/proteincrf/trained.go", "write the weights to this `file`")
)

func main() {
	log.SetFlags(0)
	if flag.Parse(); flag.NArg() != 1 {
		log.Fatal("usage: train [flags] FAMILIES")
	}
	if err := run(flag.Arg(0)); err != nil {
		log.Fatal(err)
	}
}

func run(path string) error {
	families, err := readCorpus(path)
	if err != nil {
		return err
	}
	model := train(families, rand.New(rand.NewPCG(1, 1)))
	log.Printf("training: %.4f bits lost for each match", loss(model, families))
	if *testFile != "" {
		if families, err = readCorpus(*testFile); err != nil {
			return err
		}
		log.Printf("test: %.4f bits lost for each match", loss(model, families))
	}
	source, err := format.Source(goSource(model))
	if err != nil {
		return err
	}
	return os.WriteFile(*outFile, source, 0o666)
}

// parameters are a model on the scale that it is trained on. Its gaps hold
// logarithms, and its scores are added to a blend of the bases.
type parameters struct {
	proteincrf.Model
	blend [len(bases)]float64
}

// bases are a constant, BLOSUM62, and LG's log odds at two substitutions a site.
var bases = func() (b [3][letters][letters]float64) {
	lg := ctmc.LG()
	for k, p := range lg.Transition(nil, 2) {
		x, y := k/letters, k%letters
		b[0][x][y], b[1][x][y], b[2][x][y] = 1, blosum62[x][y]/2, math.Log2(p/lg.Freq(y))
	}
	return b
}()

func (p *parameters) model() *proteincrf.Model {
	m := p.Model
	for x := range letters {
		for y := range letters {
			m.Scores[x][y] = (p.Scores[x][y] + p.Scores[y][x]) / 2
			for k, weight := range p.blend {
				m.Scores[x][y] += weight * bases[k][x][y]
			}
		}
	}
	for c, g := range p.Gaps {
		m.Gaps[c] = paircrf.Gap{Open: math.Exp2(g.Open), Extend: math.Exp2(g.Extend)}
	}
	return &m
}

// A weight is one parameter, with its share of the step size and its decay.
type weight struct {
	value        *float64
	speed, decay float64
}

func (p *parameters) weights() (all []weight) {
	add := func(values []float64, speed, decay float64) {
		for k := range values {
			all = append(all, weight{&values[k], speed, decay})
		}
	}
	add(p.blend[:], 0.3, 0)
	for c := range p.Gaps {
		all = append(all, weight{&p.Gaps[c].Open, 1, 0}, weight{&p.Gaps[c].Extend, 0.1, 0})
	}
	for x := range letters {
		add(p.Scores[x][:], 1, *tableDecay)
		add(p.Trait[x][:], 1, *netDecay)
	}
	for h := range p.Filter {
		add(p.Filter[h][:], 0.5, *netDecay)
	}
	for o := range p.Output {
		add(p.Output[o][:], 0.5, *netDecay)
	}
	return all
}

func start(rng *rand.Rand) *parameters {
	p := &parameters{blend: [3]float64{0, 0.5, 0.4}}
	p.Gaps = [2]paircrf.Gap{{Open: -6.5, Extend: -0.8}, {Open: -10, Extend: -0.15}}
	for x := range letters {
		// The first traits are likenesses to I, D, G, P, A and W.
		for k, like := range [proteincrf.Traits]int{9, 3, 7, 14, 0, 17} {
			p.Trait[x][k] = (blosum62[x][like] + 1) / 3
		}
	}
	for h := range p.Filter {
		for k := range proteincrf.Window {
			p.Filter[h][k] = 0.05 * rng.NormFloat64()
		}
		for o := range p.Output {
			p.Output[o][h] = 0.1 * rng.NormFloat64()
		}
	}
	return p
}

// batch returns the log₂ likelihood of a batch and its number of matches, and
// adds its slope to that given.
func (l *lattice) batch(examples []*example) (logProb float64, matches int) {
	for _, e := range examples {
		e.read(l.model)
	}
	for k, x := range examples {
		for _, y := range examples[:k] {
			if instructive(x, y) {
				p, n := l.compare(x, y)
				logProb, matches = logProb+p, matches+n
			}
		}
	}
	return logProb, matches
}

// gradient returns the slope of a batch's log₂ likelihood in p.
func (l *lattice) gradient(p *parameters, examples []*example) *parameters {
	slope := new(parameters)
	l.model, l.slope = p.model(), &slope.Model
	l.batch(examples)
	for _, e := range examples {
		e.backpropagate(l.model, l.slope)
	}
	for x := range letters {
		for y := range x + 1 {
			mean := (slope.Scores[x][y] + slope.Scores[y][x]) / 2
			slope.Scores[x][y], slope.Scores[y][x] = mean, mean
		}
	}
	for k := range bases {
		for x := range letters {
			slope.blend[k] += floats.Dot(slope.Scores[x][:], bases[k][x][:])
		}
	}
	return slope
}

func train(families corpus, rng *rand.Rand) *proteincrf.Model {
	var l lattice
	p := start(rng)
	weights := p.weights()
	mean, square := make([]float64, len(weights)), make([]float64, len(weights))
	for step := range *steps {
		done := float64(step) / float64(*steps)
		size := *rate * min(20*done, 1-done)
		for k, w := range l.gradient(p, families.batch(rng)).weights() {
			g, value := *w.value, weights[k].value
			mean[k] += 0.1 * (g - mean[k])
			square[k] += max(0.005, 1/float64(step+1)) * (g*g - square[k])
			*value += size * w.speed * (mean[k]/math.Sqrt(square[k]+1e-9) - w.decay**value)
		}
	}
	return p.model()
}

func loss(m *proteincrf.Model, families corpus) float64 {
	l, rng := lattice{model: m, slope: new(proteincrf.Model)}, rand.New(rand.NewPCG(2, 2))
	total, matches := 0.0, 0
	for range 150 {
		logProb, n := l.batch(families.batch(rng))
		total, matches = total-logProb, matches+n
	}
	return total / float64(matches)
}

func goSource(m *proteincrf.Model) []byte {
	var b bytes.Buffer
	b.WriteString(`// Code generated by the command in the folder train. DO NOT EDIT.

package proteincrf

import "github.com/ramus-phylo/ramus/internal/paircrf"

// Trained returns the weights learned from Pfam seed alignments (Mistry et al. 2021).
func Trained() *Model {
return &Model{
`)
	fmt.Fprintf(&b, "Gaps: [2]paircrf.Gap{{Open: %.4g, Extend: %.4g}, {Open: %.4g, Extend: %.4g}},\n",
		m.Gaps[0].Open, m.Gaps[0].Extend, m.Gaps[1].Open, m.Gaps[1].Extend)
	table := func(head string, rows int, row func(int) []float64) {
		fmt.Fprintf(&b, "%s{\n", head)
		for k := range rows {
			b.WriteString("{")
			for _, value := range row(k) {
				fmt.Fprintf(&b, "%.3f,", value)
			}
			b.WriteString("},\n")
		}
		b.WriteString("},\n")
	}
	table("Scores: [Letters][Letters]float64", letters, func(k int) []float64 { return m.Scores[k][:] })
	table("Trait: [Letters][Traits]float64", letters, func(k int) []float64 { return m.Trait[k][:] })
	table("Filter: [Hidden][Window+1]float64", len(m.Filter), func(k int) []float64 { return m.Filter[k][:] })
	table("Output: [Outputs][Hidden]float64", len(m.Output), func(k int) []float64 { return m.Output[k][:] })
	b.WriteString("}\n}\n")
	return b.Bytes()
}
