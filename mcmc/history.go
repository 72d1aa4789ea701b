package mcmc

import (
	"context"
	"math"

	"github.com/ramus-phylo/ramus/internal/parallel"
)

// A history keeps evenly spaced draws in bounded memory. A row is one draw from
// each chain. When it is full it drops every other row, and from then on takes
// half as many.
type history struct {
	Chains   int
	Capacity int // in rows; even
	Stride   int
	Rows     int // offered so far
	Draws    []Draw
}

// newHistory has room for some 25 MB of draws, and for at least 4096 of them, as
// R-hat over thousands of quantities falls below its limit only with thousands.
func newHistory(chains, tips int) history {
	draws := max(4096, (1<<20)/(tips+8))
	return history{Chains: chains, Capacity: max(draws/chains, 128) &^ 1, Stride: 1}
}

// add takes a row; only the last may be short.
func (h *history) add(row []Draw) {
	if h.Rows%h.Stride == 0 {
		if len(h.Draws) == h.Capacity*h.Chains {
			h.halve()
		}
		h.Draws = append(h.Draws, row...)
	}
	h.Rows++
}

func (h *history) halve() {
	kept := h.Draws[:0]
	for i, d := range h.Draws {
		if i/h.Chains%2 == 0 {
			kept = append(kept, d)
		}
	}
	clear(h.Draws[len(kept):])
	h.Draws, h.Stride = kept, 2*h.Stride
}

// A quantity is a number whose convergence is watched.
type quantity func(*Draw) float64

func rankedTime(j int) quantity { return func(d *Draw) float64 { return d.Genealogy.Times[j] } }
func logSize(g int) quantity    { return func(d *Draw) float64 { return math.Log(d.Sizes[g]) } }
func other(i int) quantity      { return func(d *Draw) float64 { return d.Others[i] } }
func logRate(d *Draw) float64   { return math.Log(d.Rate) }

func (q quantity) log() quantity { return func(d *Draw) float64 { return math.Log(q(d)) } }

// Diagnostics are those of the worst quantities among the ranked times, the log
// sizes, the prior's other parameters and the log of an estimated rate. With such
// a rate the times are taken as logs too. With under 8 draws a chain, ESS is 0 and RHat is +Inf.
type Diagnostics struct {
	ESS  float64 // the least [ESS], over the halves of all chains
	RHat float64 // the greatest [RHat]
}

func (d Diagnostics) converged() bool { return d.ESS >= MinESS && d.RHat < MaxRHat }

func (h *history) diagnose(quantities []quantity, threads int) Diagnostics {
	rows := len(h.Draws) / h.Chains
	if rows < 8 {
		return Diagnostics{RHat: math.Inf(1)}
	}
	type scratch struct {
		ranker
		chains [][]float64
	}
	workers := make([]scratch, parallel.Workers(threads, len(quantities)))
	found := make([]Diagnostics, len(quantities))
	// No task fails, and an interrupted run wants its diagnostics too.
	_ = parallel.For(context.Background(), threads, len(quantities), func(worker, i int) error {
		w := &workers[worker]
		for len(w.chains) < h.Chains {
			w.chains = append(w.chains, make([]float64, rows))
		}
		for row := range rows {
			for c, values := range w.chains {
				values[row] = quantities[i](&h.Draws[row*h.Chains+c])
			}
		}
		split := halves(w.chains)
		found[i] = Diagnostics{ESS(split...), w.rhat(split)}
		return nil
	})
	worst := found[0]
	for _, d := range found {
		worst = Diagnostics{min(worst.ESS, d.ESS), max(worst.RHat, d.RHat)}
	}
	return worst
}
