/** Building blocks of the QueryCluster's schema. What they carry as metadata goes into the CRD as it is. */
import { z } from 'zod';

interface Rule {
  /** CEL, which only the API server evaluates. */
  readonly rule: string;
  readonly message: string;
  readonly fieldPath?: string;
}

export function withRules<T extends z.ZodType>(schema: T, ...rules: Rule[]): T {
  return schema.meta({ ...schema.meta(), 'x-kubernetes-validations': rules });
}

/** A list in which no two entries have the same `key`. */
export function keyedList<T extends z.ZodType>(item: T, key: string, most: number): z.ZodArray<T> {
  return z
    .array(item)
    .max(most)
    .meta({ 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': [key] });
}

export function count(least: number, most: number): z.ZodInt {
  return z.int().min(least).max(most);
}

/** One line. */
export const text = z
  .string()
  .max(2048)
  .regex(/^[^\r\n]+$/);

export const objectName = z
  .string()
  .max(253)
  .regex(/^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$/);

export const textMap = z.record(z.string(), z.string());

/** Kubernetes checks it when it is given the pod, and the cluster's `Reconciled` condition says what it found. */
export const opaque = z.looseObject({});

/** A unit is required, since a size without one is nearly always a mistake. */
export const size = z
  .string()
  .max(20)
  .regex(/^[1-9][0-9]*(\.[0-9]+)?[MGTP]i?$/);

export const httpUrl = z
  .string()
  .max(2048)
  .regex(/^https?:\/\/[^\s/@]+(\/\S*)?$/);

export const catalogUrl = z
  .string()
  .max(2048)
  .regex(/^(https?:\/\/[^\s/@]+(\/\S*)?|thrift:\/\/[^\s/@,]+\/?(,thrift:\/\/[^\s/@,]+\/?)*)$/);

const QUANTITY = /^([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][0-9]+)?$/;

/** People write `cpu: 0.5`, which int-or-string would refuse. */
export const quantity = z.union([z.number().min(0), z.string().regex(QUANTITY)]);
