package main

import (
	"fmt"
	"io"
	"math"

	"gonum.org/v1/plot"

	"github.com/ramus-phylo/ramus/em"
	"github.com/ramus-phylo/ramus/examples/cli"
	"github.com/ramus-phylo/ramus/svi"
	"github.com/ramus-phylo/ramus/tkf"
)

// logSteps returns a callback that adds each step to diagnostics.tsv.
func logSteps(r *cli.Run, item string) func(svi.Step) {
	var table *cli.Table
	return func(step svi.Step) {
		names, values := step.Columns()
		if table == nil {
			table = r.LogTable("diagnostics.tsv", names...)
		}
		table.Row(values)
		r.Progress(step.Iteration, 0, "log-likelihood %.3f a %s", step.LogLikelihood, item)
	}
}

// reportPairs returns a phrase for the data.
func reportPairs(r *cli.Run, train em.Picked) string {
	table := r.Table("pairs.tsv", "family", "x", "y", "x_length", "y_length", "time")
	for _, p := range train.Pairs {
		if p.Time == 0 {
			p.Time = math.NaN() // no minibatch held it
		}
		table.Row(p.Family, p.XName, p.YName, len(p.X), len(p.Y), p.Time)
	}
	r.Summary(cli.Results{"families": train.Families, "skipped_families": len(train.Skipped), "pairs": len(train.Pairs)})
	return count(len(train.Pairs), "pair", "pairs") + " in " + count(train.Families, "family", "families")
}

func report(r *cli.Run, fit svi.TrainResult, data string) {
	r.Write("model.json", func(w io.Writer) error { return tkf.WriteModel(w, fit.Model) })
	var panels []*plot.Plot
	for _, chart := range svi.Charts(fit.History) {
		var lines []cli.Series
		for _, line := range chart.Lines {
			lines = append(lines, cli.Series(line))
		}
		panels = append(panels, cli.Lines(chart.Title, "step", chart.Unit, lines...))
	}
	r.Plot("convergence.svg", panels[0])
	r.Plot("diagnostics.svg", panels...)

	results := cli.Results{
		"model": fit.Model.Name(), "method": fit.Method, "warnings": append([]string{}, fit.Warnings...),
		"iterations": fit.Iterations, "converged": fit.Converged, "stopped_early": fit.StoppedEarly,
		"log_likelihood": fit.LogLikelihood, "log_likelihood_estimated": fit.Estimated,
	}
	name := fit.Model.Name()
	if m, ok := fit.Model.(*tkf.Model); ok {
		name, results["substitution_model"] = name+" with "+m.Subst().Name(), m.Subst().Name()
	}
	r.Printf("%s, from %s:\n", name, data)
	for _, p := range fit.Parameters {
		results[p.Name] = p.Value
		r.Printf("  %-9s %-10.4g %s\n", p.Name, p.Value, p.Meaning)
		if !math.IsNaN(p.StandardError) {
			results[p.Name+"_se"] = p.StandardError
			r.Printf("%12s± %-8.2g %.0f pairs would give 1%%\n", "", p.StandardError, svi.ItemsNeeded(p.RelativeVariance, 0.01))
		}
	}
	r.Summary(results)
	r.Printf("%s\n", fit.Outcome)
}

func count(n int, one, several string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, several)
}
