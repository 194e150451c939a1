#include "engine/tensor/fact.h"

#include <stdio.h>
#include <string.h>

struct fact *draft_init(struct draft *draft)
{
    draft->fact =
        (struct fact){ .rank = RANK_UNKNOWN, .dims = draft->dims, .length = dim_unknown() };
    return &draft->fact;
}

void fact_set_rank(struct fact *target, int rank)
{
    target->rank = rank;
    for (int i = 0; i < rank; i++)
        target->dims[i] = dim_unknown();
}

void fact_set_shape(struct fact *target, const struct shape *shape)
{
    target->rank = shape->rank;
    for (int i = 0; i < shape->rank; i++)
        target->dims[i] = dim_of(shape->dims[i]);
}

void fact_from_value(struct fact *fact, const struct value *value)
{
    *fact = (struct fact){
        .dtype = value->dtype, .rank = RANK_UNKNOWN, .dims = fact->dims, .length = dim_unknown()
    };
    if (value->kind == VALUE_TENSOR) {
        fact_set_shape(fact, &value->shape);
    } else if (value->kind == VALUE_MAP) {
        fact->key_dtype = value->items[MAP_KEYS]->dtype;
        fact->rank = 0;
    } else if (value->grown) {
        fact->rank = value->shape.rank < 0 ? RANK_UNKNOWN : value->shape.rank;
        for (int i = 0; i < fact->rank; i++)
            fact->dims[i] = value->shape.dims[i] < 0 ? dim_unknown() : dim_of(value->shape.dims[i]);
    } else if (value->count) {
        fact_from_value(fact, value->items[0]);
        for (int64_t i = 1; i < value->count && fact->rank != RANK_UNKNOWN; i++) {
            struct draft item;
            fact_from_value(draft_init(&item), value->items[i]);
            fact_widen(fact, &item.fact);
        }
        fact->item_kind = value->items[0]->kind;
    }
    if (value->kind == VALUE_SEQUENCE)
        fact->length = dim_of(value->count);
    fact->kind = value->kind;
    fact->value = value_is_remote(value) ? NULL : value;
}

void fact_copy(struct fact *target, const struct fact *source)
{
    struct dim *dims = target->dims;
    for (int i = 0; i < source->rank; i++)
        dims[i] = source->dims[i];
    *target = *source;
    target->dims = dims;
    target->value = NULL;
    target->elements = NULL;
}

static bool widen_dim(struct dim *target, struct dim other)
{
    if (dim_is_unknown(*target) || dim_same(*target, other))
        return false;
    *target = dim_unknown();
    return true;
}

/* A plain value may stand for an optional that holds it. */
static bool stands_for(const struct fact *plain, const struct fact *optional)
{
    return optional->kind == VALUE_OPTIONAL && optional->item_kind == plain->kind && plain->dtype;
}

bool fact_widen(struct fact *target, const struct fact *other)
{
    bool lost = target->value || target->elements;
    target->value = NULL;
    target->elements = NULL;
    struct fact seen = *other;
    other = &seen;
    if (stands_for(other, target)) {
        seen.kind = VALUE_OPTIONAL;
    } else if (stands_for(target, other)) {
        target->item_kind = target->kind;
        target->kind = VALUE_OPTIONAL;
        lost = true;
    }
    /* Any shape holds of all the items of an empty sequence. */
    if (target->kind == VALUE_SEQUENCE && other->kind == VALUE_SEQUENCE) {
        if (dim_is(other->length, 0)) {
            seen.rank = target->rank;
            seen.dims = target->dims;
        } else if (dim_is(target->length, 0)) {
            target->rank = other->rank;
            for (int i = 0; i < other->rank; i++)
                target->dims[i] = other->dims[i];
        }
    }
    if (target->kind != other->kind || target->dtype != other->dtype) {
        lost |= target->dtype != DTYPE_UNKNOWN;
        target->dtype = DTYPE_UNKNOWN;
    }
    if (target->kind != other->kind || target->rank != other->rank) {
        lost |= target->rank != RANK_UNKNOWN;
        target->rank = RANK_UNKNOWN;
    }
    if (target->kind != other->kind)
        target->kind = VALUE_TENSOR;
    for (int i = 0; i < target->rank; i++)
        lost |= widen_dim(&target->dims[i], other->dims[i]);
    return widen_dim(&target->length, other->length) || lost;
}

bool fact_keep(struct arena *arena, struct fact *kept, const struct fact *source)
{
    struct dim *dims =
        arena_copy(arena, source->dims, source->rank > 0 ? (size_t)source->rank : 0, sizeof *dims);
    if (!dims)
        return false;
    *kept = *source;
    kept->dims = dims;
    return true;
}

bool fact_shape(const struct fact *fact, struct shape *shape)
{
    shape->rank = fact->rank;
    for (int i = 0; i < fact->rank; i++) {
        if (!dim_known(fact->dims[i]))
            return false;
        shape->dims[i] = fact->dims[i].size;
    }
    return fact->rank != RANK_UNKNOWN;
}

struct dim fact_product(struct arena *arena, const struct fact *fact, int begin, int end)
{
    struct dim product = dim_of(1);
    for (int i = begin; i < end; i++)
        product = dim_multiply(arena, product, fact->dims[i]);
    return product;
}

struct dim fact_count(struct arena *arena, const struct fact *fact)
{
    return fact->rank == RANK_UNKNOWN ? dim_unknown() : fact_product(arena, fact, 0, fact->rank);
}

struct dim fact_element(struct arena *arena, const struct fact *fact, int64_t index)
{
    if (fact->elements)
        return fact->elements[index];
    if (!fact->value || !value_is_real(fact->value))
        return dim_unknown();
    if (dtype_is_float(fact->dtype))
        return dim_from_real(arena, tensor_f64(fact->value, index));
    int64_t number = tensor_i64(fact->value, index);
    return fact->dtype == DTYPE_U64 && number < 0 ? dim_unknown() : dim_of(number);
}

bool fact_compatible(const struct fact *a, const struct fact *b)
{
    if (a->dtype && b->dtype && (a->dtype != b->dtype || a->kind != b->kind))
        return false;
    if (a->kind == VALUE_SEQUENCE && dim_differ(a->length, b->length))
        return false;
    if (a->rank == RANK_UNKNOWN || b->rank == RANK_UNKNOWN)
        return true;
    for (int i = 0; i < a->rank && a->rank == b->rank; i++)
        if (dim_differ(a->dims[i], b->dims[i]))
            return false;
    return a->rank == b->rank;
}

struct label label_axes(const struct fact *fact)
{
    if (fact->rank == RANK_UNKNOWN)
        return label_printf("[...]");
    struct label label = { "[" };
    for (int i = 0; i < fact->rank; i++)
        label = label_printf("%s%s%s", label.text, i ? "," : "", label_dim(fact->dims[i]).text);
    return label_printf("%s]", label.text);
}

struct label label_fact(const struct fact *fact)
{
    const char *brief = dtype_table[fact->dtype].brief;
    struct label inner = label_printf("%s%s", brief, label_axes(fact).text);
    if (fact->kind == VALUE_TENSOR)
        return fact->dtype || fact->rank != RANK_UNKNOWN ? inner : label_printf("?");
    if (fact->kind == VALUE_MAP || fact->item_kind == VALUE_MAP)
        inner = label_printf("map from %s to %s", dtype_table[fact->key_dtype].brief, brief);
    if (fact->kind == VALUE_MAP)
        return inner;
    if (fact->kind == VALUE_OPTIONAL)
        return label_printf("optional %s%s",
                            fact->item_kind == VALUE_SEQUENCE ? "sequence of " : "", inner.text);
    if (dim_is_unknown(fact->length))
        return label_printf("sequence of %s", inner.text);
    return label_printf("sequence(%s) of %s", label_dim(fact->length).text, inner.text);
}
