package provisioning

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodekeel/nodekeel/controller/nodepool/internal/inventory"
	"github.com/nodekeel/nodekeel/controller/nodepool/internal/launch"
	"github.com/nodekeel/nodekeel/controller/nodepool/internal/scheduling"
	"github.com/nodekeel/nodekeel/informer/state"
	"github.com/nodekeel/nodekeel/internal/disruption"
	"github.com/nodekeel/nodekeel/internal/packer"
)

// Question is the input of a plan that nobody carries out. It shares nothing that a reconcile changes.
type Question struct {
	inv  *inventory.Inventory
	view *packer.View
	pods []*packer.Pod
	// lingering is the result of [Provisioner.lingeringNodes].
	lingering []*packer.Node
	// refused has the pods that cannot be planned for.
	refused []packer.Refusal
}

// Ask gathers what [Provisioner.Provision] would plan with if these pods were unschedulable too. They come from
// [AsCreated]. Ask changes nothing but them, and must not overlap with a reconcile.
func (p *Provisioner) Ask(ctx context.Context, inv *inventory.Inventory, asked []*corev1.Pod) (*Question, error) {
	unschedulable, err := p.podsToPlan(ctx, inv)
	if err != nil {
		return nil, err
	}
	q, reader := &Question{inv: inv}, *p.Pods
	reader.Workload = newWithEphemeralClaims(reader.Workload, asked)
	for _, pod := range withAsked(unschedulable, asked) {
		described, err := p.describe(ctx, inv, &reader, pod, state.NewPod(pod))
		switch {
		case pod.Spec.NodeName != "":
			q.refuse(pod, "its spec.nodeName leaves no choice of Node")
		case disruption.IsDaemon(pod):
			q.refuse(pod, "it is a daemon, which serves a Node that exists")
		case scheduling.IsUnplannable(err):
			q.refuse(pod, err.Error())
		case err != nil:
			return nil, err
		default:
			q.pods = append(q.pods, described)
		}
	}
	displaced, err := p.displacedPods(ctx, inv)
	if err != nil {
		return nil, err
	}
	q.pods = append(q.pods, displaced...)
	if q.lingering, err = p.lingeringNodes(ctx, inv, q.pods); err != nil {
		return nil, err
	}
	q.view, err = p.Views.Build(ctx, inv, q.pods)
	return q, err
}

// withAsked returns both lists. An asked pod that has the name of an unschedulable one takes its place and its identity.
func withAsked(unschedulable, asked []*corev1.Pod) []*corev1.Pod {
	positions := make(map[client.ObjectKey]int, len(unschedulable))
	for i, pod := range unschedulable {
		positions[client.ObjectKeyFromObject(pod)] = i
	}
	all := slices.Clone(unschedulable)
	for _, pod := range asked {
		key := client.ObjectKeyFromObject(pod)
		if i, exists := positions[key]; exists {
			pod.UID, pod.CreationTimestamp, pod.Status = all[i].UID, all[i].CreationTimestamp, all[i].Status
			all[i] = pod
			delete(positions, key)
		} else {
			all = append(all, pod)
		}
	}
	return all
}

func (q *Question) refuse(pod *corev1.Pod, why string) {
	q.refused = append(q.refused, packer.Refusal{Pod: packer.NewPod(pod), Why: why})
}

// Answer makes the plan. Call it once.
func (q *Question) Answer() packer.Plan {
	plan := solveBeside(&packer.Solver{}, q.lingering, q.view, q.pods)
	plan.Refused = append(plan.Refused, q.refused...)
	planned := slices.Clone(plan.Claims)
	plan.Claims = launch.WithinBackoff(q.inv, plan.Claims)
	launched := map[*packer.Pod]bool{}
	for i := range plan.Claims {
		for _, pod := range plan.Claims[i].Pods {
			launched[pod] = true
		}
	}
	for i := range planned {
		for _, pod := range planned[i].Pods {
			if pool := q.inv.Pool(planned[i].Pool); !launched[pod] {
				plan.Refused = append(plan.Refused, packer.Refusal{Pod: pod, Why: "NodePool " + pool.Name + ": it tries one Node at a time, and is " + pool.Streak.Why()})
			}
		}
	}
	return plan
}
