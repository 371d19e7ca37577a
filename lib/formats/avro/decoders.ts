/** Compiles a file's schema into functions, so that no record pays for looking at it, or for fields that nobody wants. */
import { AvroError, type Cursor } from './cursor.js';
import type { AvroField, AvroType } from './schema.js';

export type Decoder<T = void> = (cursor: Cursor) => T;

/** Passes over a value. */
export function skipper(type: AvroType): Decoder {
  switch (type.kind) {
    case 'null':
      return () => undefined;
    case 'boolean':
    case 'int':
    case 'long':
      return (cursor) => cursor.number();
    case 'float':
    case 'double':
    case 'fixed': {
      const size = type.kind === 'fixed' ? type.size : type.kind === 'float' ? 4 : 8;
      return (cursor) => cursor.skip(size);
    }
    case 'bytes':
    case 'string':
      return (cursor) => cursor.skip(cursor.number());
    case 'record':
      return eachField(type, () => undefined);
    case 'array':
      return eachItem(skipper(type.items));
    case 'map': {
      const skipValue = skipper(type.items);
      return eachItem((cursor) => {
        cursor.skip(cursor.number());
        skipValue(cursor);
      });
    }
    case 'union':
      return eachBranch(type.branches.map(skipper));
  }
}

/** Passes over the fields for which `choose` gives nothing. */
export function eachField(type: AvroType, choose: (field: AvroField) => Decoder | undefined): Decoder {
  if (type.kind !== 'record') throw new AvroError(`has the type ${type.kind} where a record belongs`);
  const steps = type.fields.flatMap((field) => choose(field) ?? (takesNoBytes(field.type) ? [] : skipper(field.type)));
  return (cursor) => {
    for (const step of steps) step(cursor);
  };
}

function takesNoBytes(type: AvroType): boolean {
  if (type.kind === 'record') return type.fields.every((field) => takesNoBytes(field.type));
  return type.kind === 'null' || (type.kind === 'fixed' && type.size === 0);
}

export function eachItem(item: Decoder): Decoder {
  return (cursor) => {
    for (let run = cursor.runLength(); run > 0; run = cursor.runLength()) {
      const { at } = cursor;
      for (let left = run; left > 0; left--) item(cursor);
      if (cursor.at === at) cursor.passEmpty(run);
    }
  };
}

/** Does nothing for a null, whether or not the type allows one. */
export function unlessNull(type: AvroType, compile: (type: AvroType) => Decoder): Decoder {
  if (type.kind === 'union') return eachBranch(type.branches.map((branch) => unlessNull(branch, compile)));
  return type.kind === 'null' ? skipper(type) : compile(type);
}

export function eachBranch<T>(branches: readonly Decoder<T>[]): Decoder<T> {
  return (cursor) => {
    const branch = branches[cursor.number()];
    if (!branch) throw new AvroError('holds a value that is not of its schema');
    return branch(cursor);
  };
}

/**
 * Makes plain values: a `long` is a bigint, bytes are copied, and a map is a list of pairs. A record has the fields to which
 * `keyOf` gives a key.
 */
export function valueDecoder(type: AvroType, keyOf: (field: AvroField) => string | undefined): Decoder<unknown> {
  switch (type.kind) {
    case 'null':
      return () => null;
    case 'boolean':
      return (cursor) => cursor.number() !== 0;
    case 'int':
      return (cursor) => cursor.number();
    case 'long':
      return (cursor) => cursor.bigint();
    case 'float':
      return (cursor) => cursor.take(4).readFloatLE();
    case 'double':
      return (cursor) => cursor.take(8).readDoubleLE();
    case 'string':
      return (cursor) => cursor.take().toString();
    case 'bytes':
    case 'fixed':
      return (cursor) => Buffer.from(cursor.take(type.kind === 'fixed' ? type.size : undefined));
    case 'union':
      return eachBranch(type.branches.map((branch) => valueDecoder(branch, keyOf)));
    case 'array':
    case 'map': {
      const item = valueDecoder(type.items, keyOf);
      let items: unknown[];
      const fill = eachItem((it) => items.push(type.kind === 'map' ? [it.take().toString(), item(it)] : item(it)));
      return (cursor) => {
        items = [];
        fill(cursor);
        return items;
      };
    }
    case 'record': {
      let record: Record<string, unknown>;
      const fill = eachField(type, (field) => {
        const key = keyOf(field);
        if (key === undefined) return undefined;
        const value = valueDecoder(field.type, keyOf);
        return (cursor) => (record[key] = value(cursor));
      });
      return (cursor) => {
        record = {};
        fill(cursor);
        return record;
      };
    }
  }
}
