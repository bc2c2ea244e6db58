// Package nomination asks kube-scheduler to follow a plan, through the pods' status.nominatedNodeName.
//
// The scheduler tries a pod's nominated Node first, and keeps that room from other pods of the same or a
// lower priority. But it clears the field whenever an attempt fails, and it retries the pending pods whenever
// any Node opens. So a nomination is only of use if it is written just before its own Node opens.
//
// It is a hint. A pod that we have nominated still counts as pending, and is planned like any other.
package nomination

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	cluster "github.com/nodekeel/nodekeel/api/cluster/v1"
)

const (
	// conditionType is the pod condition that tells our nomination from the scheduler's, also after a restart.
	// Its message is the Node's name. An annotation would not do: some versions of the scheduler retry a pod
	// when its annotations change, which would clear the nomination at once.
	conditionType corev1.PodConditionType = cluster.AnnotationPrefix + "Nominated"

	fieldManager = "nodepool-controller"
)

func conditionIndex(pod *corev1.Pod) int {
	return slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == conditionType })
}

// last returns the Node to which we last nominated the pod, and when. The scheduler may have cleared that since.
func last(pod *corev1.Pod) (node string, at time.Time) {
	if i := conditionIndex(pod); i >= 0 {
		return pod.Status.Conditions[i].Message, pod.Status.Conditions[i].LastTransitionTime.Time
	}
	return "", time.Time{}
}

// Ours returns the Node to which we have nominated the pod, and when. The name is empty if the pod has no
// nomination, or someone else's.
func Ours(pod *corev1.Pod) (node string, at time.Time) {
	if node, at := last(pod); node == pod.Status.NominatedNodeName {
		return node, at
	}
	return "", time.Time{}
}

// IsForeign reports whether someone else has nominated the pod, as the scheduler does when it preempts.
func IsForeign(pod *corev1.Pod) bool {
	node, _ := Ours(pod)
	return node != pod.Status.NominatedNodeName
}

// operation is a step of a JSON patch. Its value is any JSON, and a test for null passes if the field is absent.
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// nominate fails as Invalid if the pod is bound, has any nomination, or has been made anew. It tests those fields
// and not the resource version, because the scheduler keeps rewording a pending pod's condition.
func nominate(ctx context.Context, c client.Client, pod *corev1.Pod, node string, now time.Time) error {
	condition := corev1.PodCondition{Type: conditionType, Status: corev1.ConditionTrue, Message: node, LastTransitionTime: metav1.NewTime(now)}
	patch, err := json.Marshal(append([]operation{
		{"test", "/metadata/uid", pod.UID},
		{"test", "/spec/nodeName", nil},
		{"test", "/status/nominatedNodeName", nil},
		{"add", "/status/nominatedNodeName", node},
	}, setCondition(pod, condition)...))
	if err != nil {
		return err
	}
	return patchStatus(ctx, c, pod, types.JSONPatchType, patch)
}

// setCondition returns the steps that give the pod our condition. Their test keeps a stale read from adding a second one.
func setCondition(pod *corev1.Pod, condition corev1.PodCondition) []operation {
	const list = "/status/conditions"
	if len(pod.Status.Conditions) == 0 { // The scheduler has yet to try the pod.
		return []operation{{"test", list, nil}, {"add", list, []corev1.PodCondition{condition}}}
	}
	verb, i := "replace", conditionIndex(pod)
	if i < 0 {
		verb, i = "add", 0
	}
	path := fmt.Sprint(list, "/", i)
	return []operation{{"test", path + "/type", pod.Status.Conditions[i].Type}, {verb, path, condition}}
}

// withdraw fails with a conflict if the pod has changed at all since it was read.
func withdraw(ctx context.Context, c client.Client, pod *corev1.Pod) error {
	return patchStatus(ctx, c, pod, types.StrategicMergePatchType, fmt.Appendf(nil,
		`{"metadata":{"resourceVersion":%q},"status":{"nominatedNodeName":null,"conditions":[{"type":%q,"$patch":"delete"}]}}`,
		pod.ResourceVersion, conditionType))
}

// metadataOf is a target for a patch that asks for only the metadata in reply.
func metadataOf(pod *corev1.Pod) *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
	}
}

func patchStatus(ctx context.Context, c client.Client, pod *corev1.Pod, patchType types.PatchType, patch []byte) error {
	if err := c.Status().Patch(ctx, metadataOf(pod), client.RawPatch(patchType, patch), client.FieldOwner(fieldManager)); err != nil {
		return fmt.Errorf("patching the status of pod %s/%s: %w", pod.Namespace, pod.Name, err)
	}
	return nil
}
