package main

import (
	"fmt"

	"github.com/ramus-phylo/ramus/examples/cli"
	"github.com/ramus-phylo/ramus/geneflow"
)

func writeLoci(r *cli.Run, loci []geneflow.Locus, res *geneflow.Result) {
	header := []string{"locus", "sites", "topology", "a", "b", "c", "d", "p_ils", "p_gf"}
	for _, s := range res.Scenarios {
		header = append(header, s.Name)
	}
	table := r.Table("loci.tsv", header...)
	for i, l := range loci {
		ils, flow := res.Causes(i)
		table.Row(l.Name, l.Sites, l.Topology.String(), l.Tips[:], l.Internal, ils, flow, res.Posteriors[i])
	}
}

func plotSources(r *cli.Run, taxa geneflow.Taxa, res *geneflow.Result) {
	none, ils, flow := cli.Series{Name: "no event"}, cli.Series{Name: "incomplete lineage sorting"}, cli.Series{Name: "gene flow"}
	for _, s := range res.Sources {
		none.Y, ils.Y, flow.Y = append(none.Y, s.NoEvent), append(ils.Y, s.ILS), append(flow.Y, s.Flow)
	}
	r.Plot("conflict.svg", cli.StackedBars(
		fmt.Sprintf("Sources of conflict (%v model)", res.Model), species(taxa), "share of loci",
		[]string{"((A,B),C): species tree", "((A,C),B)", "((B,C),A)"}, none, ils, flow,
	))
}

func species(taxa geneflow.Taxa) string {
	return fmt.Sprintf("A = %s, B = %s, C = %s", taxa.Triplet[0], taxa.Triplet[1], taxa.Triplet[2])
}

func summarize(r *cli.Run, kept *geneflow.Selection, res *geneflow.Result, tested bool) {
	dropped, topologies, intervals := cli.Results{}, cli.Results{}, cli.Results{}
	for filter, n := range kept.Dropped {
		dropped[geneflow.Filter(filter).String()] = n
	}
	for t, n := range res.Topologies {
		topologies[geneflow.Topology(t).String()] = n
	}
	summary := cli.Results{
		"model": res.Model.String(), "trees": kept.Trees, "loci": len(kept.Loci), "dropped": dropped, "topologies": topologies,
		"log_likelihood": res.LogLikelihood, "log_likelihood_by_start": res.Starts, "converged": res.Converged,
		"intervals": intervals, "asymmetry_p": res.Test.AsymmetryP,
		"indented": kept.Indented, "iterations": res.Iterations, "warnings": append([]string{}, res.Warnings...),
	}
	for q, e := range res.Estimates {
		if summary[string(q)] = e.Value; e.HasInterval {
			intervals[string(q)] = []float64{e.Low, e.High}
		}
	}
	if tested {
		summary["gene_flow"] = res.Test.Verdict()
	}
	if res.Test.HasLR {
		summary["lr"], summary["null_log_likelihood"] = res.Test.LR, res.Test.NullLogLikelihood
	}
	if p := res.Params; res.Model == geneflow.Integrated {
		summary["rate_shape"], summary["pulse_time"], summary["donor_size"] = p.Shape, p.Time, p.Size
		summary["flows"] = cli.Results{"a_to_c": p.AtoC, "c_to_a": p.CtoA, "b_to_c": p.BtoC, "c_to_b": p.CtoB}
	} else {
		summary["flow_times"] = res.Times
	}
	r.Summary(summary)
}

func reportLoci(r *cli.Run, taxa geneflow.Taxa, kept *geneflow.Selection, res *geneflow.Result) {
	r.Printf("%s\n\nKept %d of %d loci. Dropped:\n", species(taxa), len(kept.Loci), kept.Trees)
	for filter, n := range kept.Dropped {
		r.Printf("  %-24v%6d\n", geneflow.Filter(filter), n)
	}
	if kept.Indented > 0 {
		r.Printf("Warning: Indented trees count as comments: %d more were skipped.\n", kept.Indented)
	}
	n := res.Topologies
	r.Printf("Topologies: %d ((AB)C), %d ((AC)B), %d ((BC)A), %d unresolved\n\n", n[0], n[1], n[2], n[3])
}

func reportFit(r *cli.Run, res *geneflow.Result, tested bool) {
	r.Printf("The %v model: log-likelihood %.3f (by start: %.2f)\n", res.Model, res.LogLikelihood, res.Starts)
	for _, q := range res.Model.Quantities() {
		number := "%.4f"
		if q == geneflow.Tau1 || q == geneflow.Tau2 || q == geneflow.Theta {
			number = "%#.4g"
		}
		e := res.Estimates[q]
		r.Printf("  %-14s"+number, q, e.Value)
		if e.HasInterval {
			r.Printf("  ("+number+" to "+number+")", e.Low, e.High)
		} else if e.Held {
			r.Printf("  (held)")
		}
		r.Printf("\n")
	}
	r.Printf("\nBy these estimates, %.1f%% of the loci conflict with the species tree through ILS and %.1f%% through gene flow.\n",
		100*res.Estimates[geneflow.ConflictILS].Value, 100*res.Estimates[geneflow.ConflictGF].Value)
	if tested {
		r.Printf("%v\n", res.Test)
	}
	if p := res.Params; res.Test.HasLR && res.Test.Verdict() == geneflow.Evidence {
		r.Printf("Flow, donor first: A->C %.4f, C->A %.4f, B->C %.4f, C->B %.4f, at %.2f times tau1.\n", p.AtoC, p.CtoA, p.BtoC, p.CtoB, p.Time)
	}
	for _, warning := range res.Warnings {
		r.Printf("Warning: %s\n", warning)
	}
	if !res.Converged {
		r.Printf("Warning: The fit has not converged; these are the best estimates so far.\n")
	}
}
